#!/usr/bin/env bash
# Discovery and documents only: registers nothing, and prints how many discovery checks hold.
# Usage: check-agent-ready.sh [BASE_URL] [FLAG...]   (else $BASE_URL, $MCP_BASE_URL, or `url` in smoke.toml)
# docs/ci.md lists the variables.
set -euo pipefail
# shellcheck source=scripts/lib/variables.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/lib/variables.sh"

url=${BASE_URL:-${MCP_BASE_URL:-}}
if [[ ${1:--} != -* ]]; then
  url=$1
  shift
fi
check_site WWW_URL "$url"
run ${url:+"$url"} --skip register,authorize,token,initialize,tools,calls,transport,guards,scopes,writes "$@"
