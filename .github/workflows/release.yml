name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-latest, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - name: Build, and try the binary
        run: |
          rustup target add "$TARGET"
          cargo install --locked --path . --target "$TARGET" --root dist
          dist/bin/mcp-smoke demo --no-result-file
      - name: Pack
        run: |
          cp README.md LICENSE-* dist/bin
          tar -czf "mcp-smoke-$RUNNER_OS-$RUNNER_ARCH.tar.gz" -C dist/bin .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: mcp-smoke-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum mcp-smoke-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes mcp-smoke-*.tar.gz SHA256SUMS
