# shellcheck shell=bash
# Installs the real servers under target/lab, once for each version of their lock files.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
lab=$root/target/lab

install_node() {
  [[ -x $lab/node/bin/node ]] && PATH=$lab/node/bin:$PATH
  node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null && return
  command -v micromamba >/dev/null || { echo "error: install Node.js 22 or micromamba" >&2; exit 2; }
  micromamba create --quiet --yes --prefix "$lab/node" --channel conda-forge nodejs=22
  PATH=$lab/node/bin:$PATH
}

# when_changed FILE COMMAND...: runs the command unless it has succeeded for this content of the file.
when_changed() {
  cmp -s "$1" "$1.installed" && return
  "${@:2}"
  cp "$1" "$1.installed"
}

install_python_servers() {
  mkdir -p "$lab"
  cp "$root"/scripts/servers/{*.py,requirements.txt} "$lab"
  [[ -d $lab/venv ]] || python3 -m venv "$lab/venv"
  when_changed "$lab/requirements.txt" "$lab/venv/bin/pip" install --quiet --disable-pip-version-check -r "$lab/requirements.txt"
}

install_node_servers() {
  mkdir -p "$lab"
  install_node
  cp "$root"/scripts/servers/{*.mjs,package.json,package-lock.json} "$lab"
  when_changed "$lab/package-lock.json" npm ci --prefix "$lab" --ignore-scripts --no-audit --no-fund --loglevel error
}

# Debian's package is unpacked, not installed, so that no service starts.
install_nginx() {
  PATH=$PATH:/usr/sbin:$lab/nginx/usr/sbin
  command -v nginx >/dev/null && return
  mkdir -p "$lab/nginx"
  apt-get update -qq
  (cd "$lab/nginx" && apt-get download -qq nginx && dpkg-deb --extract nginx_*.deb .)
}

# install_tool PACKAGE PROGRAM
install_tool() {
  PATH=$PATH:/usr/sbin command -v "$2" >/dev/null && return
  apt-get update -qq
  apt-get install -qq --yes "$1"
}

# conda-forge's cargo comes with them, and goes first, so that clippy and the compiler are of one version.
install_rust_linters() {
  cargo clippy --version >/dev/null 2>&1 && cargo fmt --version >/dev/null 2>&1 && return
  [[ -x $lab/rust/bin/cargo ]] || micromamba create --quiet --yes --prefix "$lab/rust" --channel conda-forge rust=1.95
  PATH=$lab/rust/bin:$PATH
}

install_actionlint() {
  PATH=$PATH:$lab/actionlint/bin
  command -v actionlint >/dev/null || micromamba create --quiet --yes --prefix "$lab/actionlint" --channel conda-forge actionlint
}

# What isolate needs. Sets clients to the folder of their executables.
install_isolation() {
  install_tool iproute2 ip
  install_node
  export clients=$lab/clients/node_modules/.bin
}

# No install script runs but Claude Code's, which links its binary.
install_clients() {
  install_isolation
  mkdir -p "$lab/clients"
  cp "$root"/scripts/clients/{package.json,package-lock.json} "$lab/clients"
  when_changed "$lab/clients/package-lock.json" unpack_clients
}

unpack_clients() {
  npm ci --prefix "$lab/clients" --ignore-scripts --no-audit --no-fund --loglevel error
  (cd "$lab/clients/node_modules/@anthropic-ai/claude-code" && node install.cjs)
}

install_sdk_clients() {
  install_node
  mkdir -p "$lab/sdks"
  cp "$root"/scripts/learn/{package.json,package-lock.json} "$lab/sdks"
  when_changed "$lab/sdks/package-lock.json" \
    npm ci --prefix "$lab/sdks" --ignore-scripts --no-audit --no-fund --loglevel error
}
