# shellcheck shell=bash
# Deploys each change of scripts/stacks/catalog.mjs to the Cloudflare stack, and holds it to a baseline.

: "${scratch:?}" "${binary:?}"

# expect_change WORD 'EXIT CLASS CODE SUBJECT' [ARGUMENT...]: a change of the gravest class after that deploy.
expect_change() {
  local status=0
  echo
  echo "=== Cloudflare after the deploy of '$1'"
  echo "$1" >"$BREAK"
  (cd "$scratch" && "$binary" run "${url:?}" --config "${config:?}" --no-result-file --report report.json \
    --baseline-report baseline.json "${@:3}") || status=$?
  score "the change '$1'" "$2" "$status $(from_report '
    const all = report.regression_gate.changes;
    const gravest = all.filter((one) => one.class == all[0].class).map((one) => [one.class, one.code, one.subject]);
    gravest.find((one) => process.argv[2].endsWith(one.join(" ")))?.join(" ") ?? gravest[0] ?? "none"' "$2")"
  rm "$BREAK"
}

# write_baseline [ARGUMENT...]: under --strict, the stack's warnings become known failures.
write_baseline() {
  rm -f "$scratch/baseline.json"
  "$binary" run "$url" --config "$config" --no-result-file --write-baseline "$scratch/baseline.json" "$@" || true
}

part_changes() {
  serve_cloudflare
  write_baseline
  # On another port, as staging and production are.
  serve_cloudflare
  expect_change nothing "0 none"
  expect_change rename "1 breaking tool.renamed get_ticket"
  expect_change required "1 breaking input.added search_tickets"
  expect_change required0 "1 breaking input.added show_board"
  expect_change outtype "1 breaking output.type list_tickets"
  expect_change outtype "1 breaking output.live-result list_tickets"
  expect_change describe "0 review description.changed get_ticket"
  expect_change annotation "1 breaking hint.riskier search_tickets"
  expect_change leak "1 breaking tool.exposed create_ticket"
  expect_change prompt "1 breaking prompt.removed triage"
  expect_change ui-gone "1 breaking widget.removed ui://tickets/board.html"
  expect_change ui-mime "1 breaking widget.type ui://tickets/board.html"
  expect_change ui-throws "1 breaking widget.removed ui://tickets/board.html"

  write_baseline --strict
  expect_change nothing "0 none" --strict
  expect_change describe "1 review description.changed get_ticket" --strict

  # A resource is data, until a contract names it.
  write_baseline
  expect_change resource "0 none"
  printf '%s\n' "$(<"$config")" '[[resource]]' 'uri = "docs://policy"' >"$scratch/policy.toml"
  config=$scratch/policy.toml
  write_baseline
  expect_change resource "1 breaking resource.removed docs://policy"
}
