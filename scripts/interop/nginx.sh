# shellcheck shell=bash
# FastMCP behind nginx with TLS: healthy, then misconfigured three ways.

: "${scratch:?}"

make_certificate() (
  cd "$scratch" || exit
  local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 90)
  openssl req -x509 "${key[@]}" -subj '/CN=Interop root' -keyout ca.key -out ca.pem
  openssl req -x509 "${key[@]}" -subj /CN=127.0.0.1 -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
) 2>>"$scratch/servers.log"

# through_nginx TITLE EXPECTATION PUBLIC_PORT UPSTREAM_PORT DIRECTIVES
through_nginx() {
  cat >"$scratch/nginx.conf" <<CONF
user root; daemon off; master_process off; pid nginx.pid; error_log nginx.log;
events {}
http {
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  server {
    listen 127.0.0.1:$3 ssl http2;
    ssl_certificate site.pem; ssl_certificate_key site.key;
    location / { proxy_pass http://127.0.0.1:$4; proxy_http_version 1.1; proxy_buffering off; $5 }
  }
}
CONF
  nginx -p "$scratch" -e nginx.log -c nginx.conf &
  local proxy=$!
  started+=("$proxy")
  await_port "$3"
  expect "nginx: $1" "$2" "https://127.0.0.1:$3/mcp" --ca-cert ca.pem
  kill "$proxy"
  wait "$proxy" || true
  unset 'started[-1]'
}

part_nginx() {
  make_certificate
  local public all_fail='claude=fail chatgpt=fail mcpjam=fail gemini=fail'
  public=$(free_port)
  start fastmcp_oauth.py "https://127.0.0.1:$public"
  through_nginx healthy "pass server_verified ${ALL_PASS:?}" "$public" "${port:?}" ''
  through_nginx "upstream down" "fail proxy $all_fail" "$public" "$(free_port)" ''
  through_nginx "Authorization dropped" "fail server_or_proxy $all_fail" "$public" "$port" 'proxy_set_header Authorization "";'
  through_nginx "one User-Agent refused" "fail proxy claude=fail chatgpt=pass mcpjam=pass gemini=pass" "$public" "$port" \
    "if (\$http_user_agent ~ Claude-User) { return 403; }"
}
