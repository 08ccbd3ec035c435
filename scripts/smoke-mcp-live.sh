#!/usr/bin/env bash
# The post-deploy run.
# Usage: MCP_BASE_URL=… [MCP_ACCESS_TOKEN=…] [MCP_WRITE_ACCESS_TOKEN=…] smoke-mcp-live.sh [FLAG...]
# docs/ci.md lists the variables.
set -euo pipefail
# shellcheck source=scripts/lib/variables.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/lib/variables.sh"

# The write token must list the tools of the manifest, and no others.
check_write_catalogue() {
  local name=MCP_SMOKE_VERIFY_WRITE_CATALOGUE
  local advice="Say it in smoke.toml: [scope.write] tools = [\"create_page\", …] and exact = true"
  local manifest=${MCP_TOOL_REGISTRY_MANIFEST:-internal/contracttests/testdata/golden/tool_registry.golden.json}
  [[ -z $config ]] || refuse $name "$advice"
  is_set WRITE_BEARER || usage_error "$name=1 needs MCP_WRITE_ACCESS_TOKEN"
  [[ -r $manifest ]] || refuse $name "$advice; or name a manifest in MCP_TOOL_REGISTRY_MANIFEST: there is no $manifest"
  command -v jq >/dev/null || refuse $name "$advice; or install jq, which reads the manifest"
  EXPECTED_WRITE_TOOLS_JSON=$(jq -ce 'map(.name) | select(length > 0)' <"$manifest") ||
    usage_error "MCP_TOOL_REGISTRY_MANIFEST: $manifest must be a JSON array of tools, each with a name"
  export EXPECTED_WRITE_TOOLS_JSON
  contract+=$'[scope.write]\nexact = true\n'
}

# One tool is called again and again, in the session of the read token.
repeat_in_one_session() {
  local advice="Say it in smoke.toml: a [[call]] for each, with tool, arguments and scope = \"read\"" call
  local calls=$((10#$MCP_SMOKE_SESSION_CALLS)) arguments=${MCP_SMOKE_SESSION_ARGS:-}
  [[ -z $config ]] || refuse MCP_SMOKE_SESSION_CALLS "$advice"
  [[ ${arguments//[[:space:]]/} =~ ^(\{\})?$ ]] || refuse MCP_SMOKE_SESSION_ARGS "$advice"
  is_set READ_BEARER || usage_error "MCP_SMOKE_SESSION_CALLS needs MCP_ACCESS_TOKEN"
  require_no_pause MCP_SMOKE_SESSION_DELAY
  for ((call = 0; call < calls; call++)); do
    add_contract session-call.toml
  done
}

is_set MCP_BASE_URL || usage_error "set MCP_BASE_URL to the server's URL"
if is_off MCP_SMOKE_LIVE; then
  usage_error "MCP_SMOKE_LIVE is off, so nothing was sent; set it to 1, or unset it"
fi
export READ_BEARER=${MCP_ACCESS_TOKEN:-${READ_BEARER:-}}
export WRITE_BEARER=${MCP_WRITE_ACCESS_TOKEN:-${WRITE_BEARER:-}}

if is_on MCP_SMOKE_VERIFY_DEPLOY; then
  refuse MCP_SMOKE_VERIFY_DEPLOY "It rebuilds the site, and mcp-smoke never writes. Build in an earlier step, and \
say in smoke.toml what must hold then: [[call]] tool = \"get_site_health\" with \
expect = [{ path = \"\$.data.missing_public_pages\", equals = 0 }], and a [[document]] for each public page"
fi
if is_set MCP_SESSION_ID; then
  refuse MCP_SESSION_ID "Each client opens a session of its own, so smoke.toml needs nothing in its place"
fi
require_no_pause MCP_SMOKE_DELAY

if is_set READ_BEARER; then
  add_contract read-token.toml
fi
if is_on MCP_SMOKE_VERIFY_WRITE_CATALOGUE; then
  check_write_catalogue
else
  note_unused MCP_SMOKE_VERIFY_WRITE_CATALOGUE=1 MCP_TOOL_REGISTRY_MANIFEST
fi
if [[ ! ${MCP_SMOKE_SESSION_CALLS:-0} =~ ^[0-9]{1,3}$ ]]; then
  usage_error "MCP_SMOKE_SESSION_CALLS must be a whole number below 1000"
elif ((10#${MCP_SMOKE_SESSION_CALLS:-0} > 0)); then
  repeat_in_one_session
else
  note_unused MCP_SMOKE_SESSION_CALLS MCP_SMOKE_SESSION_TOOL MCP_SMOKE_SESSION_ARGS MCP_SMOKE_SESSION_DELAY
fi
if is_on MCP_SMOKE_BURST; then
  set -- --burst "${MCP_SMOKE_BURST_COUNT:-10}" "$@"
else
  note_unused MCP_SMOKE_BURST=1 MCP_SMOKE_BURST_COUNT
fi
choose_slug MCP_SMOKE_WRITE_SLUG "$@"

export MCP_SMOKE_REQUIRE_BEARERS=1
run "$MCP_BASE_URL" "$@"
