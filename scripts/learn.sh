#!/usr/bin/env bash
# Measures by mutation what a real client accepts, writes profiles/shapes/CLIENT.toml, and prints what changed.
# Usage: learn.sh CLIENT [MESSAGE]...   (default: every message that the client reads)
#        learn.sh --results gemini|claude-code|codex   (only prints what of a tool's result reaches the model)
# CLIENT is gemini, claude-code, codex, inspector, typescript-1, typescript-2 or python.
# Reactions are kept in target/learn by client and version, so a run goes on where the last one stopped.
# Needs Linux, Python 3.11, unshare, and Node.js 22 or micromamba.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/lib/install.sh
source "$here/lib/install.sh"
# shellcheck source=scripts/lib/isolate.sh
source "$here/lib/isolate.sh"

if ! is_isolated; then
  install_isolation
  case ${1:-} in
    gemini | claude-code | codex | inspector | --results) install_clients ;;
    typescript-1 | typescript-2) install_sdk_clients ;;
    python) install_python_servers ;;
    *) sed -n '3,5s/^# //p' "$0" >&2 && exit 2 ;;
  esac
fi
isolate "$here/learn.sh" "$@"
[[ $1 != --results ]] || exec python3 -B "$here/learn/results.py" "${@:2}"
python3 -B "$here/learn/learn.py" "$@"
