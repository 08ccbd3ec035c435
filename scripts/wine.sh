#!/usr/bin/env bash
# Builds the program for Windows and tries it under Wine, with loopback as its only network and a scratch home.
# Arguments go to cargo. Needs Debian on x86-64, apt-get, unshare and micromamba. Too slow for CI.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/lib/cross.sh
source "$here/lib/cross.sh"
# shellcheck source=scripts/lib/isolate.sh
source "$here/lib/isolate.sh"

built=$root/target/wine/x86_64-pc-windows-gnu/debug

build() {
  install_tool gcc-mingw-w64-x86-64-win32 x86_64-w64-mingw32-gcc
  install_tool nasm nasm
  install_tool wine wine
  install_tool curl curl
  install_isolation
  # conda-forge has no standard library for MinGW, so that is built too.
  install_cross_rust wine-rust rust-src
  # Rust links two objects that come only with a ready-made library. On x86-64 they have nothing to do.
  mkdir -p "$lab/wine/startup"
  for name in rsbegin rsend; do
    x86_64-w64-mingw32-gcc -c -x c /dev/null -o "$lab/wine/startup/$name.o"
  done
  RUSTC_BOOTSTRAP=1 CARGO_PROFILE_DEV_DEBUG=0 CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS="-L $lab/wine/startup" \
    cargo build --locked --manifest-path "$root/Cargo.toml" --target-dir "$root/target/wine" \
    -Zbuild-std --target x86_64-pc-windows-gnu "$@"
  x86_64-w64-mingw32-gcc -shared "$here/wine/random.c" -o "$built/bcryptprimitives.dll" -lbcrypt
}

is_isolated || build "$@"
isolate "$here/wine.sh"
# shellcheck source=scripts/interop/harness.sh
source "$here/interop/harness.sh"
cd "$scratch"

# Wine's own Windows, with its user's folders, is made in the scratch home. It needs neither .NET nor a browser.
export WINEPREFIX=$HOME/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
mkdir "$WINEPREFIX"
wineserver --persistent
trap 'stop_all; wineserver --kill; wineserver --wait; rm -rf "$scratch"' EXIT
wineboot --init >/dev/null 2>&1
profile=$WINEPREFIX/drive_c/users/$(id -un)

binary=$scratch/mcp-smoke
printf '#!/bin/sh\nexec wine "%s" "$@"\n' "$built/mcp-smoke.exe" >"$binary"
chmod +x "$binary"

# try TITLE EXIT-CODE WORDS ARGUMENT...
try() {
  local code=0 output
  output=$("$binary" "${@:4}" 2>&1 </dev/null) || code=$?
  if [[ $code == "$2" && $output == *"$3"* ]]; then
    output=$3
  fi
  score "$1" "$2 $3" "$code $output"
}

# at_once TITLE WORDS ARGUMENT...: four processes, each with its own number in place of NUMBER.
at_once() {
  local number arguments=("${@:3}") running=()
  for number in 1 2 3 4; do
    "$binary" "${arguments[@]//NUMBER/$number}" >"at-once-$number.log" 2>&1 </dev/null &
    running+=($!)
  done
  wait "${running[@]}" || true
  score "$1" 4 "$(grep -lF "$2" at-once-*.log | wc -l)"
}

# There is no TLS here: Wine 8.0 refuses the settings with which the verifier creates its chain engine.
part_runs() {
  try "the demo" 0 "4 of 4" demo --html report.html
  printf '@"Z:%s" demo --serve --stdio\r\n' "${built//\//\\}\\mcp-smoke.exe" >server.cmd
  try "a local server behind a .cmd file" 0 "clients work" run -- '.\server'

  printf '\xff\xfe{\0' >wide.jsonl
  try "a result file in UTF-16" 0 "4 of 4" demo --result-file wide.jsonl
  score "its torn line is closed" '{ {"format"' "$(iconv -f UTF-16 wide.jsonl | cut -c 1-9 | paste -s -d ' ')"
}

part_login() {
  start_demo --fault login-needs-a-person
  "$binary" login "$url" --no-browser >login.log 2>&1 </dev/null &
  local login=$! browse=(curl --silent --output /dev/null --cookie cookies --cookie-jar cookies)
  until grep -qs '^http' login.log; do
    kill -0 "$login" || { cat login.log >&2; exit 1; }
    sleep 0.1
  done
  "${browse[@]}" "$(grep '^http' login.log)"
  "${browse[@]}" --data-urlencode 'password=demo & h0rse=é' "${url%/mcp}/login"
  "${browse[@]}" --location --data answer=yes "${url%/mcp}/consent"
  wait "$login" || cat login.log
  score "login" 1 "$(grep -c 'signed in' login.log)"

  # The demo rotates refresh tokens, so only runs that take turns all get through.
  sed -i 's/"expires_at": [0-9]*/"expires_at": 0/' "$profile"/AppData/Local/mcp-smoke/sign-in-*.json
  at_once "runs refresh one sign-in under its lock" "4 of 4" run "$url" --result-file shared.jsonl
  score "and share a result file" 4 "$(grep -c '^{.*"kind":"summary".*}$' shared.jsonl)"
  try "logout" 0 "signed out" logout "$url"
}

part_clients() {
  local entry=(--client 'claude-desktop,codex,claude-code,gemini,cursor,vscode' --yes)
  local file=$profile/AppData/Roaming/Claude/claude_desktop_config.json
  mkdir -p "${file%/*}"
  printf '{\r\n  "theme": "dark"\r\n}\r\n' | tee before.json >"$file"
  at_once "installs take turns" "changed 6 files" \
    clients install https://mcp.example.test/mcp --name siteNUMBER --bearer-env SITE_TOKEN "${entry[@]}"
  score "Claude Desktop has them all" 4 "$(grep -c 'SITE_TOKEN.headers' "$file")"
  at_once "so do removals" "changed 6 files" clients remove --name siteNUMBER "${entry[@]}"
  score "its file is as it was" "" "$(cmp before.json "$file" 2>&1)"
}

run_parts wine runs login clients
