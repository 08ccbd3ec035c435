name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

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
    env:
      TARGET: ${{ matrix.target }}
    steps:
      # The binary embeds text files, which must be the same on Windows.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          package-manager-cache: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Check that the tag is the version
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - name: Build and pack
        run: |
          rustup target add "$TARGET"
          scripts/package.sh --target "$TARGET" --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --out dist
      - name: Test the packages
        if: runner.os != 'Windows'
        run: scripts/package/test.sh --packages dist
      # Those tests need a Unix terminal and Unix signals.
      - name: Try the packages
        if: runner.os == 'Windows'
        working-directory: ${{ runner.temp }}
        run: |
          dist=$(cygpath "$GITHUB_WORKSPACE")/dist
          tar -xzf "$dist/mcp-smoke-$RUNNER_OS-$RUNNER_ARCH.tar.gz"
          ./mcp-smoke.exe demo
          npm install --offline --global --prefix from-npm "$dist"/*.tgz
          from-npm/mcp-smoke demo
          python -m venv from-wheel
          from-wheel/Scripts/python -m pip install --no-index "$dist"/*.whl
          from-wheel/Scripts/mcp-smoke demo
      # Every target packs the same launcher, and the artifacts are merged into one folder.
      - if: matrix.target != 'x86_64-unknown-linux-musl'
        run: rm "dist/mcp-smoke-${GITHUB_REF_NAME#v}.tgz"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist/mcp*
          if-no-files-found: error

  github:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          sha256sum mcp* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes \
            --prerelease="$PRERELEASE" mcp* SHA256SUMS

  npm:
    needs: github
    runs-on: ubuntu-latest
    environment: npm
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      # Its npm is new enough for trusted publishing.
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          registry-url: https://registry.npmjs.org
          package-manager-cache: false
      - name: Publish the binaries, and then the launcher that depends on them
        env:
          CHANNEL: ${{ contains(github.ref_name, '-') && 'next' || 'latest' }}
        run: |
          version=${GITHUB_REF_NAME#v}
          for file in mcp-smoke-{linux,darwin,win32}-*.tgz "mcp-smoke-$version.tgz"; do
            # npm refuses a version twice, so a job that is run again skips what it has done.
            if [[ $(npm view "${file%"-$version.tgz"}@$version" version 2>/dev/null) != "$version" ]]; then
              npm publish "./$file" --access public --tag "$CHANNEL"
            fi
          done

  pypi:
    needs: github
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: mkdir dist && mv ./*.whl dist
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          skip-existing: true
