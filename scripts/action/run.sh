#!/usr/bin/env bash
# The action's inputs, as one run. They arrive in variables, so that none is ever read as shell code.
set -euo pipefail

reports=${INPUT_REPORTS:-mcp-smoke-reports}
arguments=(--report "$reports/report.json" --html "$reports/report.html" --junit "$reports/junit.xml")
[[ -z ${INPUT_URL:-} ]] || arguments+=("$INPUT_URL")
[[ -z ${INPUT_PROFILES:-} ]] || arguments+=(--profile "$INPUT_PROFILES")
[[ -z ${INPUT_CONFIG:-} ]] || arguments+=(--config "$INPUT_CONFIG")
[[ -z ${INPUT_BASELINE:-} ]] || arguments+=(--baseline-report "$INPUT_BASELINE")
[[ -z ${INPUT_WAIT:-} ]] || arguments+=(--wait "$INPUT_WAIT")
[[ ${INPUT_ENABLE_WRITES:-} != true ]] || arguments+=(--enable-writes)
while IFS=$' \t\r' read -r argument; do
  [[ -z $argument ]] || arguments+=("$argument")
done <<<"${INPUT_ARGS:-}"

export READ_BEARER=${INPUT_READ_BEARER:-${READ_BEARER:-}}
export WRITE_BEARER=${INPUT_WRITE_BEARER:-${WRITE_BEARER:-}}
export ADMIN_BEARER=${INPUT_ADMIN_BEARER:-${ADMIN_BEARER:-}}
export INTEROP_RESULT_FILE=${INTEROP_RESULT_FILE:-$reports/interop.jsonl}

status=0
"${MCP_SMOKE_BIN:-mcp-smoke}" run "${arguments[@]}" || status=$?
outcomes=(pass fail error incomplete)
echo "outcome=${outcomes[status]:-error}" >>"$GITHUB_OUTPUT"
exit "$status"
