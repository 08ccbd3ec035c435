# shellcheck shell=bash
# Starts servers, runs the tester against them, and keeps the score.

: "${root:?}" "${lab:?}"
binary=${CARGO_TARGET_DIR:-$root/target}/release/mcp-smoke
scratch=$(mktemp -d)
started=()
passed=0
failed=0
trap 'stop_all; rm -rf "$scratch"' EXIT

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# start LAUNCHER [ARGUMENT...]: sets port and url.
start() {
  local runner=node
  [[ $1 == *.py ]] && runner=$lab/venv/bin/python
  port=$(free_port)
  url=http://127.0.0.1:$port/mcp
  "$runner" "$lab/$1" "$port" "${@:2}" >>"$scratch/servers.log" 2>&1 &
  started+=($!)
  await_port "$port" || { cat "$scratch/servers.log" >&2; echo "error: $url did not start" >&2; exit 1; }
}

# start_demo [FLAG...]: sets url.
start_demo() {
  port=$(free_port)
  "$binary" demo --serve --port "$port" "$@" >"$scratch/demo.log" 2>&1 &
  started+=($!)
  until grep -qs BEARER "$scratch/demo.log"; do
    kill -0 $! || { cat "$scratch/demo.log" >&2; exit 1; }
    sleep 0.02
  done
  url=$(head -n 1 "$scratch/demo.log")
  rm "$scratch/demo.log"
}

await_port() {
  for _ in {1..600}; do
    (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null && return
    sleep 0.1
  done
  return 1
}

stop_all() {
  ((${#started[@]})) || return 0
  kill "${started[@]}" 2>/dev/null || true
  wait "${started[@]}" 2>/dev/null || true
  started=()
}

# score TITLE WANTED GOT
score() {
  if [[ $2 == "$3" ]]; then
    passed=$((passed + 1))
    echo "ok: $1"
  else
    failed=$((failed + 1))
    echo "FAILED: $1: expected '$2', got '$3'"
  fi
}

from_report() {
  node -p "const report = JSON.parse(fs.readFileSync(process.argv[1])); $1" "$scratch/report.json" "${@:2}"
}

# expect TITLE 'OUTCOME PARTY CLIENT=OUTCOME...' ARGUMENT...: the caller's tokens and proxies stay out of the run.
expect() {
  echo
  echo "=== $1"
  rm -f "$scratch/report.json"
  (cd "$scratch" && env -i "$binary" run --report report.json --result-file "$lab/interop.jsonl" "${@:3}") || true
  score "$1" "$2" "$(from_report '[report.outcome, report.failure_attribution, ...report.clients.map(c => c.client + "=" + c.outcome)].join(" ")')"
}

# expect_passed CHECK:SUBJECT...: in the last run.
expect_passed() {
  local check
  for check in "$@"; do
    score "$check" pass "$(from_report 'report.checks.find(c => c.id + ":" + (c.subject ?? "") == process.argv[2])?.outcome' "$check")"
  done
}

# run_parts TITLE PART...: calls each function part_PART, and fails if any score is wrong.
run_parts() {
  local part
  for part in "${@:2}"; do
    declare -F "part_$part" >/dev/null || { echo "error: there is no part '$part'" >&2; exit 2; }
    "part_$part"
    stop_all
  done
  echo "$1: $passed passed, $failed failed"
  ((failed == 0))
}
