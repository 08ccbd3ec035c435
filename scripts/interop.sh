#!/usr/bin/env bash
# Runs the release build against real servers on loopback, installing them under target/lab first.
# Usage: interop.sh [servers|stdio|contract|login|nginx|conformance]...   (default: all)
# Needs Python 3.11, openssl, nginx or apt-get, and Node.js 22 or micromamba.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/lib/install.sh
source "$here/lib/install.sh"
# shellcheck source=scripts/interop/harness.sh
source "$here/interop/harness.sh"
# shellcheck source=scripts/interop/nginx.sh
source "$here/interop/nginx.sh"
# shellcheck source=scripts/interop/conformance.sh
source "$here/interop/conformance.sh"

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

cargo build --quiet --release --locked --manifest-path "$root/Cargo.toml"
install_node_servers
install_python_servers
(($#)) || set -- servers stdio contract login nginx conformance
run_parts interop "$@"
