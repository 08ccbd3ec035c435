name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - run: cargo test --locked

  action:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - name: Serve the demo
        run: |
          cargo install --locked --path .
          mcp-smoke demo --serve --port 8931 &
      - uses: ./
        with:
          url: http://127.0.0.1:8931/mcp
          wait: "30"
