#!/usr/bin/env bash
# The release gate, for Claude and ChatGPT.
# Usage: BASE_URL=… [SMOKE_GEMINI_PROBE=1 GEMINI_REDIRECT_URI=…] smoke-agent-interop.sh [FLAG...]
# docs/ci.md lists the variables. Those that are not named here, mcp-smoke reads itself.
set -euo pipefail
# shellcheck source=scripts/lib/variables.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/lib/variables.sh"

is_set BASE_URL || usage_error "set BASE_URL to the server's URL"
if is_off SMOKE_LIVE; then
  usage_error "SMOKE_LIVE is off, so nothing was sent; set it to 1, or unset it"
fi

if is_set CLIENT_NAME; then
  refuse CLIENT_NAME "Results name the client that was imitated. For a name of your own, write NAME.toml with \
extends = \"claude\", put profiles = [\"NAME.toml\"] in smoke.toml, and use \`mcp-smoke run\`"
fi
if is_set GEMINI_CLIENT_NAME; then
  refuse GEMINI_CLIENT_NAME "Write a profile file with extends = \"gemini\" and [registration] client_name = \"…\", \
and pass it with --profile, or list it under profiles in smoke.toml and use \`mcp-smoke run\`"
fi
if is_set GEMINI_CLIENT_ID && ! config_reads GEMINI_CLIENT_ID; then
  refuse GEMINI_CLIENT_ID "Or say it in smoke.toml: [client.gemini] client_id = \"\${GEMINI_CLIENT_ID}\", \
with its client_secret if it has one"
fi

flags=(--profile "claude,chatgpt")
if is_on SMOKE_GEMINI_PROBE; then
  is_set GEMINI_REDIRECT_URI || usage_error "SMOKE_GEMINI_PROBE=1 needs GEMINI_REDIRECT_URI"
  flags+=(--profile gemini)
elif [[ $* != *gemini* ]]; then
  note_unused SMOKE_GEMINI_PROBE=1 GEMINI_REDIRECT_URI GEMINI_CLIENT_ID
fi
if is_off SMOKE_DCR_PROBE; then
  flags+=(--skip "register,authorize,token")
fi

add_contract envelope.toml
# Both variables name the one website.
if is_set SITE_URL && is_set WWW_URL; then
  if [[ ${SITE_URL%/} != "${WWW_URL%/}" ]] && ! config_reads SITE_URL; then
    refuse SITE_URL "It differs from WWW_URL; for two sites, give each its [[document]]s in smoke.toml"
  fi
fi
if is_set WWW_URL; then
  check_site WWW_URL "$BASE_URL"
else
  check_site SITE_URL "$BASE_URL"
fi
choose_slug WRITE_TEST_SLUG "$@"

export MCP_SMOKE_REQUIRE_BEARERS=1
run "$BASE_URL" "${flags[@]}" "$@"
