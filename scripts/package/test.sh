#!/usr/bin/env bash
# Packs the release build, installs each package outside the checkout with no Rust on PATH, and runs it.
# Usage: test.sh [--packages FOLDER]
# MCP_SMOKE_BIN names a binary to pack instead; FOLDER holds what scripts/package.sh has packed already.
# The npm package is tried with each Node.js on PATH and the one under target/lab. Needs Linux or macOS.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
PATH=$PATH:$root/target/lab/node/bin

if (($# == 0)); then
  packages=$(mktemp -d)
  trap 'rm -rf "$packages"' EXIT
  "$root/scripts/package.sh" --out "$packages"
elif [[ $# == 2 && $1 == --packages ]]; then
  packages=$(cd "$2" && pwd)
else
  echo "usage: $0 [--packages FOLDER]" >&2
  exit 2
fi
"$root/target/package-tools/bin/python" -u "$root/scripts/package/test_packages.py" "$packages"
