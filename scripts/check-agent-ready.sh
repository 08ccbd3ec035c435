#!/usr/bin/env bash
# Discovery and documents only: registers nothing, and prints how many discovery checks hold.
# Usage: check-agent-ready.sh [BASE_URL] [FLAG...]   (else $BASE_URL, $MCP_BASE_URL, or `url` in smoke.toml)
set -euo pipefail
# shellcheck source=scripts/lib/binary.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/binary.sh"

url=${BASE_URL:-${MCP_BASE_URL:-}}
if [[ ${1:--} != -* ]]; then
  url=$1
  shift
fi
report=$(mktemp)
trap 'rm -f "$report"' EXIT

status=0
"${mcp_smoke[@]}" run ${url:+"$url"} --report "$report" \
  --skip register,authorize,token,initialize,tools,calls,transport,guards,scopes,writes "$@" || status=$?

# In the report, each check's outcome is on the line after its stage.
awk '
  counted && !/"skip"/ { made++; held += /"pass"/ }
  { counted = /^      "stage": "(connect|discovery|documents)"/ }
  END { if (NR) printf "%d of %d discovery checks hold\n", held, made }
' "$report"
exit "$status"
