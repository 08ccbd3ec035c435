#!/usr/bin/env bash
# Fuzzes each parser, starting from tests/seeds. What it finds is left under fuzz/artifacts.
# Usage: fuzz.sh [SECONDS]   (for each target; default: 60). Needs a C++ compiler.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

PATH=$PATH:$PWD/target/lab/fuzz/bin
command -v cargo-fuzz >/dev/null || cargo install --quiet --locked --debug --root target/lab/fuzz cargo-fuzz
cp fuzz/manifest.toml fuzz/Cargo.toml
cp Cargo.lock fuzz/Cargo.lock
for target in $(cargo fuzz list); do
  mkdir -p "fuzz/corpus/$target"
  cargo fuzz run --sanitizer none --codegen-units 16 "$target" "fuzz/corpus/$target" tests/seeds -- \
    -max_total_time="${1:-60}" -max_len=2048 -timeout=10 -verbosity=0 -print_final_stats=1
done
