# shellcheck shell=bash
# Defines mcp_smoke: $MCP_SMOKE_BIN, else this checkout's release build, else the one on PATH, else cargo.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

if [[ -n ${MCP_SMOKE_BIN:-} ]]; then
  mcp_smoke=("$MCP_SMOKE_BIN")
elif [[ -x $checkout/target/release/mcp-smoke ]]; then
  mcp_smoke=("$checkout/target/release/mcp-smoke")
elif command -v mcp-smoke >/dev/null; then
  mcp_smoke=(mcp-smoke)
else
  mcp_smoke=(cargo run --quiet --release --manifest-path "$checkout/Cargo.toml" --)
fi
export mcp_smoke

usage_error() {
  echo "error: $*" >&2
  exit 2
}
