#!/usr/bin/env bash
# Puts mcp-smoke on the job's PATH: the release that the action's tag names, else a build of the action's own source.
set -euo pipefail
command -v mcp-smoke >/dev/null && exit

prefix=$RUNNER_TEMP/mcp-smoke
archive=mcp-smoke-$RUNNER_OS-$RUNNER_ARCH.tar.gz
mkdir -p "$prefix/bin"
if [[ ${RELEASE_TAG:-} == v* ]] && gh release download "$RELEASE_TAG" --repo "$RELEASE_REPOSITORY" --pattern "$archive" --dir "$prefix"; then
  (cd "$prefix" && tar -xzf "$archive" -C bin)
else
  cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$prefix"
fi
echo "$prefix/bin" >>"$GITHUB_PATH"
