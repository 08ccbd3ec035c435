# shellcheck shell=bash
# The spec profile under the official conformance suite, in each revision that a scenario has.

: "${lab:?}" "${scratch:?}" "${here:?}" "${binary:?}"

part_conformance() {
  local suite=$lab/node_modules/.bin/conformance scenario versions version outcome
  echo
  echo "=== @modelcontextprotocol/conformance"
  # Those marked as extensions use other grants than the authorization code.
  "$suite" list --client | sed -n 's/^  - \(initialize\|auth\/[^ ]*\) \[\(20.*\)\]$/\1 \2/p' >"$scratch/scenarios"
  [[ -s $scratch/scenarios ]] || score "the suite's list of scenarios" some none
  while read -r scenario versions; do
    for version in ${versions//,/ }; do
      outcome=pass
      (cd "$scratch" && MCP_SMOKE_BIN=$binary "$suite" client --scenario "$scenario" --spec-version "$version" \
        --command "node $here/interop/conformance-client.mjs") </dev/null >"$scratch/conformance.log" 2>&1 || outcome=fail
      [[ $outcome == pass ]] || cat "$scratch/conformance.log"
      score "$scenario at $version" pass "$outcome"
    done
  done <"$scratch/scenarios"
}
