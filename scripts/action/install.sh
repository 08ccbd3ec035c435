#!/usr/bin/env bash
# Puts mcp-smoke on the job's PATH: the release that the action's tag names, else a build of the action's own source.
set -euo pipefail
command -v mcp-smoke >/dev/null && exit

prefix=$RUNNER_TEMP/mcp-smoke
archive=mcp-smoke-$RUNNER_OS-$RUNNER_ARCH.tar.gz

download() {
  gh release download "$RELEASE_TAG" --repo "$RELEASE_REPOSITORY" --pattern "$1" --dir "$prefix" --clobber
}

# Reads stdin. macOS may have only shasum.
sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

# An archive that cannot be verified ends the job: a build in its place would hide that the release is damaged.
refuse() {
  echo "error: $archive of $RELEASE_TAG is not installed: $1" >&2
  exit 1
}

verify() {
  local expected actual
  download SHA256SUMS || refuse "the release's SHA256SUMS could not be downloaded"
  expected=$(awk -v name="$archive" '$2 == name { print $1 }' "$prefix/SHA256SUMS")
  [[ -n $expected ]] || refuse "SHA256SUMS does not list it"
  actual=$(sha256 <"$prefix/$archive")
  [[ $actual == "$expected" ]] || refuse "its SHA-256 is $actual, but SHA256SUMS says $expected"
}

mkdir -p "$prefix/bin"
if [[ ${RELEASE_TAG:-} == v* ]] && download "$archive"; then
  verify
  (cd "$prefix" && tar -xzf "$archive" -C bin)
else
  cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$prefix"
fi
echo "$prefix/bin" >>"$GITHUB_PATH"
