#!/usr/bin/env bash
# Builds the static Linux binary without rustup's musl target, and tests its packages. It stays under target/musl.
# Needs Debian on x86-64, apt-get and micromamba. Too slow for CI.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/lib/cross.sh
source "$here/lib/cross.sh"

target=x86_64-unknown-linux-musl
# Cargo looks for .cargo/config.toml from the working folder.
cd "$root"

install_tool musl-tools musl-gcc
# conda-forge has no standard library for musl, so that is built too.
install_cross_rust musl-rust rust-src

# A ready-made library comes with musl, the start-up objects and an unwinder. Debian's stand in for them.
runtime=$(rustc --print sysroot)/lib/rustlib/$target/lib/self-contained
mkdir -p "$runtime"
cp /usr/lib/x86_64-linux-musl/{*.o,libc.a} "$(gcc -print-file-name=crtbeginS.o)" \
  "$(gcc -print-file-name=crtendS.o)" "$runtime"
cp "$(gcc -print-file-name=libgcc_eh.a)" "$runtime/libunwind.a"
# GCC's unwinder calls this function of glibc's. The release build never unwinds.
echo 'int _dl_find_object(void *address, void *found) { return -1; }' |
  musl-gcc -fPIC -c -x c - -o "$runtime/find-object.o"
ar rs "$runtime/libunwind.a" "$runtime/find-object.o"

# A ready-made library also has libgcc's helpers, and is optimised for speed whatever our profile says.
RUSTC_BOOTSTRAP=1 CARGO_TARGET_X86_64_UNKNOWN_LINUX_MUSL_RUSTFLAGS="-L native=$runtime -C link-arg=-lgcc" \
  cargo build --release --locked --target-dir target/musl --target "$target" \
  -Zbuild-std=std,panic_abort --config=profile.release.package.{std,core,alloc}.opt-level=3

MCP_SMOKE_BIN=$root/target/musl/$target/release/mcp-smoke "$here/package/test.sh"
