# shellcheck shell=bash
# A Rust compiler for other systems, under target/lab.

# shellcheck source=scripts/lib/install.sh
source "$(dirname "${BASH_SOURCE[0]}")/install.sh"

# conda-forge has the standard library of both macOS and Windows for this version.
cross_rust=1.96

# install_cross_rust FOLDER PACKAGE...: puts a compiler with these further packages first on PATH.
install_cross_rust() {
  local prefix=$lab/$1 packages=(rust "rust-std-$(uname -m)-unknown-linux-gnu" "${@:2}")
  mkdir -p "$lab"
  printf "%s=$cross_rust\n" "${packages[@]}" >"$prefix.txt"
  # Its dependencies are a C toolchain, and the system's own will do.
  when_changed "$prefix.txt" \
    micromamba create --quiet --yes --no-deps --prefix "$prefix" --channel conda-forge --file "$prefix.txt"
  PATH=$prefix/bin:$PATH
}
