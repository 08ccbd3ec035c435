#!/usr/bin/env bash
# Type-checks and lints the program for Windows and macOS, on Linux. Nothing is linked or run.
# Arguments go to cargo: --all-targets adds the tests. Needs micromamba and a C compiler.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/cross.sh
source scripts/lib/cross.sh

targets=(x86_64-pc-windows-msvc aarch64-apple-darwin)
install_cross_rust cross-rust "${targets[@]/#/rust-std-}"

# The build scripts of aws-lc-sys and zstd-sys need each system's C compiler and headers. A check needs only their Rust
# bindings, so cargo is told what the scripts would have said. It knows them by their `links` names.
aws_lc=aws_lc_$(cargo pkgid --locked aws-lc-sys | sed 's/.*@//; y/./_/')
options=()
for target in "${targets[@]}"; do
  options+=(--target "$target")
  options+=(--config "target.$target.$aws_lc.rustc-cfg=['universal', 'aws_lc_has_native_private_seed']")
  options+=(--config "target.$target.$aws_lc.include='unused'")
  options+=(--config "target.$target.zstd.rustc-cfg=[]")
done

# This compiler is not the one of the other builds, so it has a folder of its own.
CARGO_PROFILE_DEV_DEBUG=0 cargo clippy --locked --target-dir target/cross "${options[@]}" "$@" -- -D warnings
