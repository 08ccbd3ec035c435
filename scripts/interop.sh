#!/usr/bin/env bash
# Runs the release build against real servers on loopback, installing them under target/lab first.
# Usage: interop.sh [servers|stdio|contract|login|browser|widgets|nginx|conformance|sdks|stacks|traps|changes]...
# Without a part, it runs them all.
# MCP_SMOKE_BIN names a binary to test instead. The parts run with loopback as their only network.
# Needs Linux, unshare, Python 3.11, openssl, Node.js 22 and Go 1.26 or micromamba,
# and iproute2, nginx, Chromium, a JDK 17 and Maven or apt-get.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/lib/install.sh
source "$here/lib/install.sh"
# shellcheck source=scripts/lib/stacks.sh
source "$here/lib/stacks.sh"
# shellcheck source=scripts/lib/isolate.sh
source "$here/lib/isolate.sh"

# install_for PART
install_for() {
  case $1 in
    browser) install_tool chromium chromium ;;
    widgets) install_widget_servers ;;
    nginx) install_nginx ;;
    sdks) install_sdk_servers ;;
    stacks | traps | changes) install_oauth_stacks; install_clients ;;
  esac
}

(($#)) || set -- servers stdio contract login browser widgets nginx conformance sdks stacks traps changes
if ! is_isolated; then
  if [[ -z ${MCP_SMOKE_BIN:-} ]]; then
    cargo build --quiet --release --locked --manifest-path "$root/Cargo.toml"
    MCP_SMOKE_BIN=${CARGO_TARGET_DIR:-$root/target}/release/mcp-smoke
  fi
  install_isolation
  install_node_servers
  install_python_servers
  for part in "$@"; do install_for "$part"; done
fi
isolate MCP_SMOKE_BIN="$(realpath "$(command -v "$MCP_SMOKE_BIN")")" "$here/interop.sh" "$@"
PATH=$PATH:$lab/nginx/usr/sbin
# Chromium and Keycloak would look for the host's message bus, which no network namespace hides.
export DBUS_SYSTEM_BUS_ADDRESS=unix:path=$HOME/no-bus

# shellcheck source=scripts/interop/harness.sh
source "$here/interop/harness.sh"
# shellcheck source=scripts/interop/changes.sh
source "$here/interop/changes.sh"
# shellcheck source=scripts/interop/nginx.sh
source "$here/interop/nginx.sh"
# shellcheck source=scripts/interop/conformance.sh
source "$here/interop/conformance.sh"
# shellcheck source=scripts/interop/stacks.sh
source "$here/interop/stacks.sh"
# shellcheck source=scripts/interop/widgets.sh
source "$here/interop/widgets.sh"
# shellcheck source=scripts/logins/part.sh
source "$here/logins/part.sh"

ALL_PASS='claude=pass chatgpt=pass mcpjam=pass gemini=pass'

part_servers() {
  local server
  for server in ts1-oauth.mjs ts2.mjs py_sdk.py fastmcp_oauth.py everything.mjs; do
    start "$server"
    expect "$server" "pass server_verified $ALL_PASS" "$url"
    stop_all
  done
  start everything.mjs sse
  expect "everything.mjs over HTTP+SSE" "pass server_verified claude=pass claude-code=pass" "${url%/mcp}/sse" --profile claude,claude-code
  start ts2.mjs --modern-only
  expect "ts2.mjs, 2026-07-28 only" "fail server claude=pass chatgpt=pass mcpjam=pass gemini=fail" "$url"
}

part_stdio() {
  expect "everything.mjs over stdio" \
    "pass server_verified mcpjam=pass gemini=pass claude-code=pass codex=pass inspector=pass cursor=pass vscode=pass" \
    -- "$(command -v node)" "$lab/everything.mjs" stdio
  expect_passed stdio.stdout: calls.unasked: calls.unknown-tool:
}

part_contract() {
  start fastmcp_oauth.py
  expect "FastMCP's scopes and dry run" "pass server_verified $ALL_PASS" "$url" --config "$here/interop/fastmcp.toml" --enable-writes
  expect_passed scopes.tools:read scopes.tools:write scopes.tools:admin writes.dry-run:create_note writes.read-refused:create_note
}

part_login() {
  start oidc.mjs "$(free_port)"
  expect "oidc-provider's forms" "pass server_verified $ALL_PASS" "$url" --config "$here/interop/oidc.toml"
  expect_passed token.issued: guards.pkce:
}

run_parts interop "$@"
