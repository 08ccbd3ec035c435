# shellcheck shell=bash
# Widgets under --render: published examples of MCP Apps, and a fault that only a browser shows.

: "${stacks:?}" "${scratch:?}"

# serve_example PACKAGE: sets url.
serve_example() {
  stop_all
  port=$(free_port)
  url=http://127.0.0.1:$port/mcp
  PORT=$port node "$stacks/apps/node_modules/@modelcontextprotocol/$1/dist/index.js" >>"$scratch/servers.log" 2>&1 &
  started+=($!)
  await_port "$port" || did_not_start "$1"
}

# outcomes CHECK: each client's outcome of a check, in the last run.
outcomes() {
  from_report 'report.checks.filter(c => c.id == process.argv[2]).map(c => c.client + "=" + c.outcome).join(" ")' "$1"
}

part_widgets() {
  local example hosts='claude=pass chatgpt=pass mcpjam=pass'
  for example in server-basic-react server-budget-allocator; do
    serve_example "$example"
    expect "$example" "pass server_verified $hosts gemini=pass" "$url" --render --html report.html
    score "$example: renders" "$hosts" "$(outcomes apps.render)"
    score "$example: shakes hands" claude=pass "$(outcomes apps.handshake)"
    score "$example: a picture for each host" 3 "$(grep -c 'alt="The widget"' "$scratch/report.html")"
  done
  stop_all
  start_demo --fault widget-throws
  # Only Claude is known to hide a widget until its handshake.
  expect "a widget that throws" "fail server claude=fail chatgpt=pass mcpjam=pass gemini=pass" "$url" --render
  score "a widget that throws: renders" "claude=fail chatgpt=warn mcpjam=warn" "$(outcomes apps.render)"
}
