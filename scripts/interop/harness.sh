# shellcheck shell=bash
# Starts servers, runs the tester against them, and keeps the score.

: "${root:?}" "${lab:?}"
binary=${MCP_SMOKE_BIN:-${CARGO_TARGET_DIR:-$root/target}/release/mcp-smoke}
scratch=$(mktemp -d)
started=()
# Servers that are slow to start outlive stop_all, and end with the script.
kept=()
passed=0
failed=0
trap 'started+=("${kept[@]}"); stop_all; rm -rf "$scratch"' EXIT

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# start LAUNCHER [ARGUMENT...]: sets port and url.
start() {
  start_on "$(free_port)" "$@"
}

# start_on PORT LAUNCHER [ARGUMENT...]: sets port and url.
start_on() {
  local command=("$lab/$2")
  case $2 in
    *.mjs) command=(node "$lab/$2") ;;
    *.py) command=("$lab/venv/bin/python" "$lab/$2") ;;
    *.class) command=(java -cp "$lab/${2%/*}:$lab/${2%/*}/lib/*" "$(basename "$2" .class)") ;;
  esac
  port=$1
  url=http://127.0.0.1:$port/mcp
  "${command[@]}" "$port" "${@:3}" >>"$scratch/servers.log" 2>&1 &
  started+=($!)
  await_port "$port" || did_not_start "$url"
}

did_not_start() {
  cat "$scratch/servers.log" >&2
  echo "error: $1 did not start" >&2
  exit 1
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

# expect TITLE 'OUTCOME PARTY CLIENT=OUTCOME...' ARGUMENT...
expect() {
  echo
  echo "=== $1"
  rm -f "$scratch/report.json"
  (cd "$scratch" && "$binary" run --report report.json --result-file "$lab/interop.jsonl" "${@:3}") || true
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
