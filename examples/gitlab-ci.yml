# The gate after a deploy. Set MCP_SMOKE_GIT to this repository's URL, MCP_URL to the endpoint,
# and READ_BEARER as a masked variable.
mcp-smoke:
  stage: .post
  image: rust:1
  cache:
    key: mcp-smoke
    paths: [.mcp-smoke]
  script:
    - cargo install --locked --git "$MCP_SMOKE_GIT" --root .mcp-smoke mcp-smoke
    - .mcp-smoke/bin/mcp-smoke run "$MCP_URL" --wait 120 --junit reports/junit.xml --html reports/report.html --result-file reports/interop.jsonl
  artifacts:
    when: always
    paths: [reports]
    reports:
      junit: reports/junit.xml
