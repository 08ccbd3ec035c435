# shellcheck shell=bash
# The part `browser` of interop.sh: the headless browser against the login pages in this folder.

: "${root:?}" "${scratch:?}" "${binary:?}"
BROWSER_PASSES='claude=pass chatgpt=pass mcpjam=pass gemini=pass'
BROWSER_STUCK='incomplete unknown claude=incomplete chatgpt=incomplete mcpjam=incomplete gemini=incomplete'

# serve_login PAGE [PASSWORD]: sets url, and writes login.toml.
serve_login() {
  stop_all
  port=$(free_port)
  url=http://127.0.0.1:$port/mcp
  python3 "$root/scripts/logins/server.py" "$port" "$1" >>"$scratch/servers.log" 2>&1 &
  started+=($!)
  await_port "$port"
  printf '[login]\nfields = { email = "smoke@example.test", password = "%s" }\n' "${2:-lab & pass-1}" \
    >"$scratch/login.toml"
}

# seen NAME: what the server has counted.
seen() {
  node -e 'fetch(process.argv[1]).then(r => r.json()).then(seen => console.log(String(seen[process.argv[2]] ?? 0)))' \
    "http://127.0.0.1:$port/seen" "$1"
}

# expect_login TITLE VERDICT PASSWORDS WORDS [ARGUMENT...]: how often the password arrives, and what a finding says.
expect_login() {
  expect "$1" "$2" "$url" --config login.toml --html report.html --har report.har "${@:5}"
  score "$1: passwords sent" "$3" "$(seen passwords)"
  score "$1: requests to the other site" 0 "$(seen 'other site')"
  score "$1: says \"$4\"" true \
    "$(from_report 'String(report.checks.some(c => (c.message + c.fix).includes(process.argv[2])))' "$4")"
  score "$1: shows no password" "" "$(grep -l 'pass-1' "$scratch"/report.{json,html,har} || true)"
}

browser_signs_in() {
  local page
  for page in steps shadow frame sockets detours; do
    serve_login "$page"
    expect_login "the login $page" "pass server_verified $BROWSER_PASSES" 1 "got a code"
  done
  expect_passed guards.pkce: guards.code-replay: guards.redirect-uri:
  serve_login form-first
  expect_login "a plain form, then a script" "pass server_verified $BROWSER_PASSES" 4 "got a code"
  serve_login steps
  expect_login "callbacks on loopback" "pass server_verified codex=pass vscode=pass cursor=pass" 1 "got a code" \
    --profile codex,vscode,cursor
}

browser_names_the_party() {
  local page
  for page in simple refusal-as-200 detours; do
    serve_login "$page" wrong-pass-1
    expect_login "a wrong password at $page" "fail config ${BROWSER_PASSES//pass/fail}" 1 "the login was refused"
  done
  serve_login login-500
  expect_login "a login that crashes" "fail auth_server claude=fail" 1 "POST /api/login → 500" --profile claude
  serve_login form-action
  expect_login "form-action" "fail auth_server claude=fail" 1 "cancel the redirect" --profile claude
  serve_login repost
  expect_login "307 after a form" "fail auth_server claude=fail" 1 "post the form again" --profile claude
}

browser_is_stuck() {
  serve_login second-factor
  expect_login "a second factor" "$BROWSER_STUCK" 1 'code and the buttons "Back", "Verify"'
  score "a screenshot" 1 "$(grep -c 'src="data:image/png;base64,iVBOR' "$scratch/report.html")"
  serve_login captcha
  expect_login "a CAPTCHA" "$BROWSER_STUCK" 1 "check for bots"
  serve_login posts-elsewhere
  expect_login "a password for another site" "$BROWSER_STUCK" 0 "add it to [login] origins"
  serve_login moves-elsewhere
  expect "a login on another site" "$BROWSER_STUCK" "$url" --config login.toml
  score "a login on another site: passwords sent" 0 "$(seen passwords)"
  echo "origins = ['$(seen other)']" >>"$scratch/login.toml"
  expect "the same, once it is allowed" "pass server_verified $BROWSER_PASSES" "$url" --config login.toml
  serve_login dashboard
  expect_login "a login that leads to the site" "$BROWSER_STUCK" 1 "Confirm payment" --timeout 3
  serve_login throws
  expect_login "a script that throws" "incomplete unknown claude=incomplete" 0 "settings is not defined" \
    --timeout 3 --profile claude
  serve_login spins
  expect_login "a script that never yields" "incomplete unknown claude=incomplete" 0 "does not lead on" \
    --timeout 3 --profile claude
}

# browser_is_gone_after SIGNAL
browser_is_gone_after() {
  local folder=$scratch/tmp-$1 run
  mkdir "$folder"
  serve_login frame
  TMPDIR=$folder "$binary" run "$url" --config "$scratch/login.toml" --no-result-file >/dev/null 2>&1 &
  run=$!
  until [[ -n $(find "$folder" -name Default) ]]; do
    kill -0 "$run" || return 1
    sleep 0.1
  done
  kill -s "$1" "$run"
  wait "$run" 2>/dev/null || true
  for _ in {1..100}; do
    [[ -n $(ls "$folder") ]] || break
    sleep 0.1
  done
  score "after SIG$1, no profile is left" "" "$(ls "$folder")"
  score "after SIG$1, no process is left" "" "$(grep -lsFf <(echo "$folder") /proc/[0-9]*/cmdline || true)"
}

part_browser() {
  browser_signs_in
  browser_names_the_party
  browser_is_stuck
  browser_is_gone_after TERM
  browser_is_gone_after KILL
}
