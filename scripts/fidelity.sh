#!/usr/bin/env bash
# Compares the profiles' verdicts with what the pinned real clients do.
# Usage: fidelity.sh [CLIENT|FAULT]...                 on the demo server's faults (default: all)
#        fidelity.sh --unseen SEED [CLIENT]...         on mutations that learn.sh did not use
#        fidelity.sh --learnt [--every N] [CLIENT]...  on those it used, from the tables; runs no real client
#        fidelity.sh --serve CASE [--port PORT]        serves a case that either of those has printed
# With a flag, the binary is $MCP_SMOKE or $MCP_SMOKE_BIN, else a release build of this checkout.
# Needs Linux, Python 3.11, unshare, and Node.js 22 or micromamba.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/lib/install.sh
source "$here/lib/install.sh"
# shellcheck source=scripts/lib/isolate.sh
source "$here/lib/isolate.sh"

[[ ${1:-} != --serve ]] || exec python3 -B "$here/learn/score.py" "$@"

binary=
[[ ${1:-} != -* ]] || binary=${MCP_SMOKE:-${MCP_SMOKE_BIN:-}}
if ! is_isolated; then
  [[ -n $binary ]] || cargo build --quiet --release --locked --manifest-path "$root/Cargo.toml"
  if [[ " $* " == *" --learnt "* ]]; then install_isolation; else install_clients; fi
fi
binary=$(realpath -e "${binary:-$root/target/release/mcp-smoke}")
isolate MCP_SMOKE="$binary" "$here/fidelity.sh" "$@"
[[ ${1:-} != -* ]] || exec python3 -B "$here/learn/score.py" "$@"
python3 -B "$here/clients/fidelity.py" "$binary" "$@"
