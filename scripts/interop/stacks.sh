# shellcheck shell=bash
# The stacks that operators deploy: sound, and with the mistakes that are commonly made on each.

: "${stacks:?}" "${scratch:?}" "${here:?}" "${binary:?}"

export SMOKE_USER=smoke@example.test SMOKE_PASSWORD=lab-password-1
export CI_SECRET=lab-ci-secret-0123456789 READ_KEY=lab-read-key-0123456789
export BREAK=$scratch/BREAK LOGIN_SCRIPT=$stacks/better-auth/login-playwright.mjs

# The realms are imported with the resource's URL in them, so these ports are fixed. The namespace is ours alone.
KEYCLOAK_PORT=5151
KEYCLOAK_RESOURCE_PORT=5150

ALL_FAIL='claude=fail chatgpt=fail mcpjam=fail gemini=fail'
GEMINI_FAILS='claude=pass chatgpt=pass mcpjam=pass gemini=fail'
HOSTED_FAIL='claude=fail chatgpt=fail mcpjam=pass gemini=pass'

# Each serve_STACK ends the servers before it, and sets url and config.

# serve_better_auth [FLAG...]
serve_better_auth() {
  stop_all
  start stacks/better-auth/server.mjs "$@"
  config=$here/interop/email-login.toml
}

# serve_cloudflare [FLAG...]
serve_cloudflare() {
  stop_all
  start stacks/cloudflare/server.mjs "$@"
  config=$here/interop/username-login.toml
}

# serve_fastmcp [FLAG...]: the proxy and its identity provider each take the flags that they know.
serve_fastmcp() {
  local proxy_port
  stop_all
  proxy_port=$(free_port)
  start stacks/idp.mjs "$proxy_port" "$@"
  export IDP_ORIGIN=http://127.0.0.1:${port:?}
  start_on "$proxy_port" stacks/python/fastmcp_proxy.py "$port" "$@"
  config=$here/interop/proxy-login.toml
}

# serve_django [FLAG...]: Django and the resource server each take the flags that they know. Sets issuer_port too.
serve_django() {
  stop_all
  start stacks/python/django_issuer.py "$@"
  issuer_port=$port
  start stacks/python/sdk_resource.py "$issuer_port" "$@"
  config=$here/interop/username-login.toml
}

# Keycloak takes a minute to start, so it does that once, while the other stacks are tested.
launch_keycloak() {
  [[ -z ${keycloak:-} ]] || return 0
  node "$stacks/keycloak/server.mjs" "$KEYCLOAK_PORT" "http://127.0.0.1:$KEYCLOAK_RESOURCE_PORT/mcp" \
    >>"$scratch/servers.log" 2>&1 &
  keycloak=$!
  kept+=("$keycloak")
}

# serve_keycloak REALM
serve_keycloak() {
  local issuer=http://127.0.0.1:$KEYCLOAK_PORT/realms/$1 deadline=$((SECONDS + 300))
  stop_all
  launch_keycloak
  until curl --silent --fail --max-time 30 --output /dev/null "$issuer"; do
    if ((SECONDS > deadline)) || ! kill -0 "$keycloak"; then did_not_start Keycloak; fi
    sleep 0.5
  done
  start_on "$KEYCLOAK_RESOURCE_PORT" stacks/keycloak/resource.mjs "$issuer"
  config=$here/interop/username-login.toml
}

# expect_stack TITLE VERDICT [ARGUMENT...]: of the stack that is being served.
expect_stack() {
  expect "$1" "$2" "${url:?}" --config "$config" "${@:3}"
}

# expect_sign_in TITLE [CLIENT...]: in the last run, each got a code and a token of its own.
expect_sign_in() {
  local client names=("${@:2}")
  ((${#names[@]})) || names=(claude chatgpt mcpjam gemini)
  for client in "${names[@]}"; do
    score "$1: authorize and token pass for $client" "pass pass" "$(from_report '
      const { stages } = report.clients.find(c => c.client == process.argv[2]);
      stages.authorize + " " + stages.token' "$client")"
  done
}

# expect_sound TITLE
expect_sound() {
  expect_stack "$1" "pass server_verified ${ALL_PASS:?}"
  expect_sign_in "$1"
}

# expect_failure TITLE 'CHECK PARTY': the last run has such a failure.
expect_failure() {
  score "$1" "$2" "$(from_report '
    const failures = report.checks.filter(c => c.outcome == "fail").map(c => c.id + " " + c.failure_attribution);
    failures.find(failure => failure == process.argv[2]) ?? failures.join(", ")' "$2")"
}

# expect_trap TITLE VERDICT SETTING [ARGUMENT...]: the stack fails, and the fix of a failing check names the setting.
expect_trap() {
  expect_stack "$1" "$2" "${@:4}"
  score "$1: the fix names $3" "$3" "$(from_report '
    const fixes = [...new Set(report.checks.filter(c => c.outcome == "fail").map(c => c.fix ?? ""))];
    fixes.some(fix => fix.includes(process.argv[2])) ? process.argv[2] : fixes.join(" | ")' "$3")"
}

# expect_real TITLE CLIENT 'OUTCOME STAGE': what the real client does with the stack, and where it stops.
expect_real() {
  echo
  echo "=== $1"
  rm -f "$scratch/report.json"
  (cd "$scratch" && "$binary" clients verify "$url" --client "$2" --config "$config" --report report.json) || true
  score "$1" "real $3" "$(from_report '
    const [client] = report.clients;
    [client.source, client.outcome, client.stopped_at ?? "nowhere"].join(" ")')"
}

part_sdks() {
  local server
  for server in go/bin/official go/bin/mcpgo java/Notes.class; do
    start "stacks/$server"
    expect "$server" "pass server_verified $ALL_PASS" "$url"
    score "$server: each client calls a tool" true "$(from_report 'String(report.clients.every(c => c.call_count))')"
    stop_all
  done
}

part_stacks() {
  launch_keycloak
  serve_cloudflare
  expect_sound "Cloudflare's OAuth provider"
  serve_fastmcp
  expect_sound "FastMCP's OIDC proxy"
  serve_django
  expect_sound django-oauth-toolkit

  serve_better_auth --infer
  expect_sound "Better Auth"
  # One client with a hosted callback, and one with a callback on loopback.
  expect "Better Auth through Playwright" "pass server_verified claude=pass gemini=pass" "$url" \
    --profile claude,gemini --login-command "node $LOGIN_SCRIPT"
  expect_sign_in "Better Auth through Playwright" claude gemini

  serve_keycloak mcp
  expect_sound Keycloak
}

save_sign_in() {
  (cd "$scratch" && BROWSER=$here/interop/browser.sh timeout 60 "$binary" login "$url") || true
}

better_auth_traps() {
  serve_better_auth --no-dcr
  expect_trap "Better Auth without registration" "fail auth_server $ALL_FAIL" allowDynamicClientRegistration
  serve_better_auth
  expect_trap "Better Auth, taking every client for a web app" "fail auth_server $GEMINI_FAILS" \
    clientRegistrationDefaultApplicationType
  expect_real "the real Gemini CLI cannot register with Better Auth" gemini "fail register"
  serve_better_auth --infer --no-audience
  expect_trap "Better Auth, guarding another audience" "fail server $ALL_FAIL" requireMcpAuth
  expect_failure "a fresh token that is refused is the server's fault" "token.accepted server"
  save_sign_in
  expect "Better Auth, refusing a sign-in that has just been saved" "fail server $ALL_FAIL" "$url"

  serve_better_auth --infer
  expect_stack "Better Auth, fixed as told" "pass server_verified $ALL_PASS"
  save_sign_in
  echo token500 >"$BREAK"
  expect "a saved sign-in does not hide a broken token endpoint" "fail auth_server $ALL_FAIL" "$url"
  rm "$BREAK"

  # ChatGPT and Gemini CLI register dynamically here.
  serve_better_auth --infer --cimd
  expect_trap "Better Auth, unable to fetch metadata documents" \
    "fail auth_server claude=fail chatgpt=pass mcpjam=fail gemini=pass" fetch
}

cloudflare_traps() {
  serve_cloudflare --no-dcr
  expect_trap "Cloudflare without registration" "fail auth_server $ALL_FAIL" clientRegistrationEndpoint

  # The default clients ask for the missing scope, or for all of them at once. These three do neither.
  local narrow=(--profile "claude-code,codex,inspector")
  echo stepup >"$BREAK"
  serve_cloudflare
  expect_trap "Cloudflare, needing a scope that it does not name" \
    "fail server claude-code=fail codex=fail inspector=fail" requiredScopes "${narrow[@]}"
  expect_real "the real Claude Code stops at Cloudflare's step-up" claude-code "fail initialize"
  expect_real "the real Inspector stops at Cloudflare's step-up" inspector "fail initialize"
  serve_cloudflare --require-write
  expect_stack "Cloudflare, fixed as told" \
    "pass server_verified claude-code=pass codex=pass inspector=pass" "${narrow[@]}"
  rm "$BREAK"
}

fastmcp_traps() {
  serve_fastmcp --opaque
  expect_trap "FastMCP before opaque tokens" "fail server $ALL_FAIL" verify_id_token
  serve_fastmcp --loopback-callbacks
  expect_trap "FastMCP, allowing only loopback callbacks" "fail auth_server $HOSTED_FAIL" allowed_client_redirect_uris
  serve_fastmcp --opaque --verify-id-token
  expect_stack "FastMCP, fixed as told" "pass server_verified $ALL_PASS"
}

# A valid token of Django's, for another API.
foreign_token() {
  curl --silent --fail --user "ci:$CI_SECRET" "http://127.0.0.1:$issuer_port/token/" \
    -d grant_type=client_credentials -d scope=read -d resource=https://other.example/api |
    node -p 'JSON.parse(fs.readFileSync(0)).access_token'
}

django_traps() {
  export OTHER_API_TOKEN
  serve_django --no-dcr
  expect_trap "Django without registration" "fail auth_server $ALL_FAIL" DCR_ENABLED
  serve_django --closed-dcr
  expect_trap "Django, registering only for its users" "fail auth_server $ALL_FAIL" DCR_REGISTRATION_PERMISSION_CLASSES

  serve_django
  expect_stack "Django, fixed as told" "pass server_verified $ALL_PASS"
  config=$here/interop/client-credentials.toml
  expect_stack "Django's client-credentials grant" "pass server_verified $ALL_PASS"
  expect_passed scopes.tools:read

  OTHER_API_TOKEN=$(foreign_token) config=$here/interop/foreign-token.toml
  expect_trap "the Python SDK, taking a foreign token" "fail server $ALL_PASS" validate_token_resource
  expect_failure "guards.audience fails" "guards.audience server"
  serve_django --check-audience
  OTHER_API_TOKEN=$(foreign_token) config=$here/interop/foreign-token.toml
  expect_stack "the Python SDK, fixed as told" "pass server_verified $ALL_PASS"
  score "guards.audience passes" true "$(from_report '
    String(report.checks.some(c => c.id == "guards.audience" && c.outcome == "pass"))')"
}

key_traps() {
  config=$here/interop/api-key.toml
  stop_all
  start stacks/python/sdk_resource.py --api-key
  expect_stack "an API key" "pass server_verified mcpjam=pass gemini=pass" \
    --profile mcpjam,gemini --write-baseline baseline.json
  expect_passed scopes.tools:read guards.key:read
  stop_all
  start_on "$port" stacks/python/sdk_resource.py --api-key --open
  expect_stack "an API key that is not checked" "pass server_verified mcpjam=pass gemini=pass" \
    --profile mcpjam,gemini --baseline-report baseline.json
  score "an API key that is no longer checked trips the gate" guards.key \
    "$(from_report 'report.regression_gate.new_failures.map(c => c.id).filter(id => id == "guards.key").join()')"
}

keycloak_traps() {
  serve_keycloak default-hosts
  expect_trap "Keycloak, trusting no host" "fail auth_server $ALL_FAIL" "Trusted Hosts"
  expect_real "the real Claude Code cannot register with Keycloak" claude-code "fail register"
  serve_keycloak default-scopes
  expect_trap "Keycloak, allowing its default scopes" \
    "fail auth_server claude=pass chatgpt=fail mcpjam=pass gemini=fail" "Allowed Client Scopes"
  expect_real "the real Gemini CLI cannot register with Keycloak" gemini "fail register"
  serve_keycloak no-audience
  expect_trap "Keycloak without an Audience mapper" "fail auth_server $ALL_FAIL" "Included Custom Audience"
  serve_keycloak mcp
  expect_stack "Keycloak, fixed as told" "pass server_verified $ALL_PASS"
}

part_traps() {
  launch_keycloak
  better_auth_traps
  cloudflare_traps
  fastmcp_traps
  django_traps
  key_traps
  keycloak_traps
}
