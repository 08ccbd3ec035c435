# shellcheck shell=bash
# What the wrapper scripts share: they honour each variable of a pipeline or refuse it, and then start the run.
# Sourced with the script's own arguments in "$@".

# shellcheck source=scripts/lib/binary.sh
source "$(dirname "${BASH_SOURCE[0]}")/binary.sh"

contracts=$checkout/scripts/contracts
# The contract of a run that has no smoke.toml.
contract=

# The user's smoke.toml, named or found; else empty.
config=
[[ ! -e smoke.toml ]] || config=smoke.toml
previous=
for argument in "$@"; do
  [[ $previous != --config ]] || config=$argument
  [[ $argument != --config=* ]] || config=${argument#--config=}
  previous=$argument
done

# is_set NAME: an empty variable counts as unset.
is_set() {
  [[ ${!1:-} =~ [^[:space:]] ]]
}

# is_on NAME: a switch, spelled as mcp-smoke itself takes it.
is_on() {
  is_set "$1" || return 1
  case $(tr -d '[:space:]' <<<"${!1}" | tr '[:upper:]' '[:lower:]') in
    1 | true | yes | on) return 0 ;;
    0 | false | no | off) return 1 ;;
    *) usage_error "$1 must be 1 or 0" ;;
  esac
}

is_off() {
  is_set "$1" && ! is_on "$1"
}

# refuse NAME ADVICE
refuse() {
  usage_error "$1 cannot be honoured; unset it. $2"
}

# require_no_pause NAME
require_no_pause() {
  if is_set "$1" && [[ ! ${!1} =~ ^0+(\.0*)?$ ]]; then
    refuse "$1" "mcp-smoke waits out a rate limit by itself, so smoke.toml needs nothing in its place"
  fi
}

# note_unused CONDITION NAME...: for variables that only refine a switch which is off.
note_unused() {
  local name
  for name in "${@:2}"; do
    if is_set "$name"; then
      echo "note: $name has no effect without $1" >&2
    fi
  done
}

# config_has PATTERN: whether a line of smoke.toml matches, before any comment. A pipe can be read only once.
config_has() {
  [[ -f $config ]] && grep -Eq "^[^#]*$1" "$config"
}

# config_reads NAME: whether smoke.toml uses the variable, and so honours it.
config_reads() {
  config_has "[$][{]$1[:}]"
}

# add_contract FILE
add_contract() {
  contract+=$(<"$contracts/$1")$'\n'
}

# check_site NAME SERVER_URL: holds the website that the variable names to the server.
check_site() {
  if ! is_set "$1" || config_reads "$1"; then
    return 0
  fi
  if [[ -n $config ]]; then
    refuse "$1" "Or say it in smoke.toml: [[document]] url = \"\${$1}/auth.md\", as in $contracts/site.toml"
  fi
  [[ ${!1} =~ ^https?:// ]] || usage_error "$1 must begin with http:// or https://"
  [[ $2 =~ ^(https?://)([^/?#]*@)?([^/?#]+) ]] || usage_error "$1 needs the server's URL too, in BASE_URL"
  export SERVER_ORIGIN=${BASH_REMATCH[1]}${BASH_REMATCH[3]} WWW_URL=${!1%/}
  add_contract site.toml
}

# choose_slug NAME [FLAG...]: the slug of the default dry run.
choose_slug() {
  if ! is_set "$1"; then
    return 0
  fi
  if ! is_on SMOKE_ENABLE_WRITES && ! is_on MCP_SMOKE_ENABLE_WRITES && [[ " $* " != *" --enable-writes "* ]]; then
    note_unused "writes enabled" "$1"
  elif config_has write_probe && ! config_reads "$1"; then
    refuse "$1" "Or say it in smoke.toml: [[write_probe]] arguments = { slug = \"\${$1}\" }"
  fi
  export WRITE_TEST_SLUG=${!1}
}

# run ARGUMENT...: becomes `mcp-smoke run`, so that signals and the exit code are its own.
run() {
  if [[ -z $config && -n $contract ]]; then
    exec "${mcp_smoke[@]}" run --config <(printf '%s' "$contract") "$@"
  fi
  exec "${mcp_smoke[@]}" run "$@"
}
