# shellcheck shell=bash
# Real clients run with loopback as their only network, and with nothing of the caller's environment.

# isolate [NAME=VALUE...] SCRIPT [ARGUMENT...]: starts the script again in a network namespace of its own, unless it is in one.
isolate() {
  if [[ -n ${MCP_SMOKE_ISOLATED:-} ]]; then
    ip link set lo up
    [[ $(ip -o link show up | wc -l) == 1 ]] || { echo "error: loopback is not the only network" >&2; exit 2; }
    return
  fi
  local how=(--net) home status=0
  unshare --net true 2>/dev/null || how+=(--user --map-root-user)
  home=$(mktemp -d)
  unshare "${how[@]}" env -i MCP_SMOKE_ISOLATED=1 HOME="$home" NODE_COMPILE_CACHE="$home/node-cache" LANG=C.UTF-8 \
    PATH="${clients:?}:$(dirname "$(command -v node)"):/usr/bin:/bin:/usr/sbin:/sbin" "$@" || status=$?
  rm -rf "$home"
  exit "$status"
}

is_isolated() {
  [[ -n ${MCP_SMOKE_ISOLATED:-} ]]
}
