#!/usr/bin/env bash
# Runs the pinned real clients against the demo server's faults, and compares each with its profile's verdict.
# Usage: fidelity.sh [CLIENT|FAULT]...   (default: all)
# Needs Linux, Python 3.11, unshare, and Node.js 22 or micromamba.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/lib/install.sh
source "$here/lib/install.sh"
# shellcheck source=scripts/lib/isolate.sh
source "$here/lib/isolate.sh"

if ! is_isolated; then
  cargo build --quiet --release --locked --manifest-path "$root/Cargo.toml"
  install_clients
fi
isolate "$here/fidelity.sh" "$@"
python3 -B "$here/clients/fidelity.py" "$root/target/release/mcp-smoke" "$@"
