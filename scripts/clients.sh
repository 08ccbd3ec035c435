#!/usr/bin/env bash
# Runs the release build with the real clients, which it installs under target/lab first.
# Usage: clients.sh [install|verify|conformance]...   (default: all)
# WRITE_BASELINE=1 writes Codex's baseline anew. Needs Linux, unshare, and Node.js 22 or micromamba.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/lib/install.sh
source "$here/lib/install.sh"
# shellcheck source=scripts/lib/isolate.sh
source "$here/lib/isolate.sh"

if ! is_isolated; then
  cargo build --quiet --release --locked --manifest-path "$root/Cargo.toml"
  install_node_servers
  install_clients
fi
isolate WRITE_BASELINE="${WRITE_BASELINE:-}" "$here/clients.sh" "$@"
# shellcheck source=scripts/interop/harness.sh
source "$here/interop/harness.sh"
cd "$scratch"

# listed PROGRAM: the names of ours that the client itself lists.
listed() {
  GEMINI_CLI_TRUST_WORKSPACE=true "$1" mcp list 2>&1 </dev/null | { grep -o 'smoke-[a-z]*-entry' || true; } | sort -u | xargs
}

part_install() {
  local pair client program
  start_demo --fault open-server-with-catch-all
  for pair in codex:codex claude-code:claude gemini:gemini; do
    client=${pair%:*} program=${pair#*:}
    "$binary" clients install "$url" --client "$client" --name smoke-remote-entry --bearer-env SITE_TOKEN --yes
    "$binary" clients install --client "$client" --name smoke-local-entry --env LANG --yes -- "$binary" demo --serve --stdio >/dev/null
    score "$client lists both" "smoke-local-entry smoke-remote-entry" "$(listed "$program")"
    "$binary" clients remove --client "$client" --name smoke-remote-entry --yes >/dev/null
    score "$client lists the one that is left" smoke-local-entry "$(listed "$program")"
    "$binary" clients remove --client "$client" --name smoke-local-entry --yes >/dev/null
    score "$client lists neither" "" "$(listed "$program")"
  done
}

part_verify() {
  local client
  start_demo
  for client in codex claude-code gemini inspector; do
    "$binary" clients verify "$url" --client "$client" --report report.json || true
    score "the real $client signs in and lists tools" "pass real pass" "$(from_report '[report.outcome, report.clients[0].source, report.clients[0].stages.token].join(" ")')"
    score "the real $client calls tools" pass "$(from_report 'report.clients[0].stages.calls')"
    "$binary" clients verify --client "$client" --report report.json -- "$binary" demo --serve --stdio || true
    score "the real $client calls tools over stdio" "pass pass" "$(from_report '[report.outcome, report.clients[0].stages.calls].join(" ")')"
  done
}

part_conformance() {
  local baseline=$root/results/codex-baseline.json gate=holds flags
  flags=(--baseline-report "$baseline")
  [[ -z $WRITE_BASELINE ]] || flags=(--write-baseline "$baseline")
  "$binary" clients conformance codex --conformance-cli "$lab/node_modules/.bin/conformance" "${flags[@]}" || gate=trips
  [[ -n $WRITE_BASELINE ]] || score "Codex's baseline" holds "$gate"
}

(($#)) || set -- install verify conformance
run_parts clients "$@"
