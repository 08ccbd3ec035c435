#!/usr/bin/env bash
# Packs one binary as npm packages, a wheel and an archive. `package.sh --help` lists the options.
# Needs Python 3.11, npm and, unless it is given a binary, Rust. The first run installs `wheel` under target/.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/target/package-tools
requirements=$root/scripts/package/requirements.txt

create_venv() {
  local python
  # On Windows, python3 is often a stub that only advertises the store.
  for python in python3 python; do
    if "$python" -c 'import tomllib' 2>/dev/null; then
      "$python" -m venv --clear "$tools"
      return
    fi
  done
  echo "error: install Python 3.11 or later" >&2
  exit 2
}

venv_python() {
  if [[ -d $tools/Scripts ]]; then "$tools/Scripts/python" "$@"; else "$tools/bin/python" "$@"; fi
}

if ! cmp -s "$requirements" "$tools/requirements.txt" || ! venv_python -c 'import wheel' 2>/dev/null; then
  create_venv
  venv_python -m pip install --quiet --disable-pip-version-check --require-hashes --requirement "$requirements"
  cp "$requirements" "$tools"
fi
venv_python "$root/scripts/package/pack.py" "$@"
