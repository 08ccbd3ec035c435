#!/usr/bin/env bash
# Plays the person at `mcp-smoke login`, whose callback is on loopback. Usage: LOGIN_SCRIPT=FILE browser.sh URL
set -euo pipefail
callback=$(node "${LOGIN_SCRIPT:?}" "$1")
curl --silent --output /dev/null "$callback"
