#!/usr/bin/env bash
# The release gate, for Claude and ChatGPT.
# Usage: BASE_URL=… [SMOKE_GEMINI_PROBE=1 GEMINI_REDIRECT_URI=…] smoke-agent-interop.sh [FLAG...]
set -euo pipefail
# shellcheck source=scripts/lib/binary.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/lib/binary.sh"

[[ -n ${BASE_URL:-} ]] || usage_error "set BASE_URL to the server's URL"
profiles=claude,chatgpt
if [[ ${SMOKE_GEMINI_PROBE:-0} =~ ^(1|true|yes|on)$ ]]; then
  [[ -n ${GEMINI_REDIRECT_URI:-} ]] || usage_error "SMOKE_GEMINI_PROBE=1 needs GEMINI_REDIRECT_URI"
  profiles+=,gemini
fi
exec "${mcp_smoke[@]}" run "$BASE_URL" --profile "$profiles" "$@"
