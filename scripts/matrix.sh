#!/usr/bin/env bash
# Runs every profile against the real servers of interop.sh, and rewrites results/matrix.md.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/lib/install.sh
source "$here/lib/install.sh"
# shellcheck source=scripts/interop/harness.sh
source "$here/interop/harness.sh"

# record ARGUMENT...: a failing server is a result too; only bad usage ends the script.
record() {
  (cd "$scratch" && env -i "$binary" run "$url" --profile all "$@" >/dev/null) || (($? != 2))
  stop_all
}

cargo build --quiet --release --locked --manifest-path "$root/Cargo.toml"
install_node_servers
install_python_servers
for server in ts1-oauth.mjs ts2.mjs py_sdk.py everything.mjs; do
  start "$server"
  record
done
start fastmcp_oauth.py
record --config "$here/interop/fastmcp.toml" --enable-writes
start oidc.mjs "$(free_port)"
record --config "$here/interop/oidc.toml"
"$binary" report "$scratch/results/interop.jsonl" --format markdown >"$root/results/matrix.md"
