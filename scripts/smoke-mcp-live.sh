#!/usr/bin/env bash
# The post-deploy run.
# Usage: MCP_BASE_URL=… [MCP_ACCESS_TOKEN=…] [MCP_WRITE_ACCESS_TOKEN=… MCP_SMOKE_ENABLE_WRITES=1] smoke-mcp-live.sh [FLAG...]
set -euo pipefail
# shellcheck source=scripts/lib/binary.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/lib/binary.sh"

[[ -n ${MCP_BASE_URL:-} ]] || usage_error "set MCP_BASE_URL to the server's URL"
export READ_BEARER=${MCP_ACCESS_TOKEN:-${READ_BEARER:-}}
export WRITE_BEARER=${MCP_WRITE_ACCESS_TOKEN:-${WRITE_BEARER:-}}
exec "${mcp_smoke[@]}" run "$MCP_BASE_URL" "$@"
