#!/usr/bin/env bash
# Discovery and documents only: registers nothing, and prints how many discovery checks hold.
# Usage: check-agent-ready.sh [BASE_URL] [FLAG...]   (else $BASE_URL, $MCP_BASE_URL, or `url` in smoke.toml)
set -euo pipefail
# shellcheck source=scripts/lib/binary.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/lib/binary.sh"

url=${BASE_URL:-${MCP_BASE_URL:-}}
if [[ ${1:--} != -* ]]; then
  url=$1
  shift
fi
exec "${mcp_smoke[@]}" run ${url:+"$url"} \
  --skip register,authorize,token,initialize,tools,calls,transport,guards,scopes,writes "$@"
