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
      - uses: actions/checkout@v7
      - run: cargo test --locked

  packages:
    strategy:
      fail-fast: false
      matrix:
        # The npm launcher works in one way before Node.js 22.15, and in another from then on.
        include:
          - { os: ubuntu-latest, node: 18 }
          - { os: macos-latest, node: 24 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: ${{ matrix.node }}
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: scripts/package/test.sh

  action:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - name: Serve the demo
        run: |
          cargo install --locked --path .
          mcp-smoke demo --serve --port 8931 &
      - uses: ./
        with:
          url: http://127.0.0.1:8931/mcp
          wait: "30"
