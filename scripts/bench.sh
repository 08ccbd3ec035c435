#!/usr/bin/env bash
# Measures the release build against its targets, and fails if one is missed. docs/performance.md has the method.
# Usage: bench.sh [inspector|latency|tools|changes|fleet|report|hostile]...   (default: all)
# MCP_SMOKE_BIN names a binary to measure instead.
# Needs Linux, Python 3.11, GNU time, iproute2, unshare, and Node.js 22 or micromamba.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/lib/install.sh
source "$here/lib/install.sh"
# shellcheck source=scripts/lib/isolate.sh
source "$here/lib/isolate.sh"

if ! is_isolated; then
  if [[ -z ${MCP_SMOKE_BIN:-} ]]; then
    cargo build --quiet --release --locked --manifest-path "$root/Cargo.toml"
    MCP_SMOKE_BIN=${CARGO_TARGET_DIR:-$root/target}/release/mcp-smoke
  fi
  install_tool time /usr/bin/time
  install_clients
fi
isolate MCP_SMOKE_BIN="$(realpath "$(command -v "$MCP_SMOKE_BIN")")" "$here/bench.sh" "$@"
python3 -B "$here/bench/bench.py" "$MCP_SMOKE_BIN" "$@"
