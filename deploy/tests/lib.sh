# What the tests in this folder share. They source it, and it moves to the repository's root.
# shellcheck shell=bash

SKILLTRIAL=${SKILLTRIAL:+$(realpath -m "$SKILLTRIAL")}
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
SKILLTRIAL=${SKILLTRIAL:-$PWD/target/release/skilltrial}

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

need() {
  local tool
  for tool; do command -v "$tool" >/dev/null || die "cannot find $tool; see --help"; done
}

# check CLAIM COMMAND...
check() {
  "${@:2}" || die "not so: $1"
  say "ok: $1"
}

# await SECONDS WHAT COMMAND...: repeats COMMAND until it succeeds.
await() {
  local end=$((SECONDS + $1)) output
  until output=$("${@:3}" 2>&1); do
    ((SECONDS < end)) || die "waited $1 s for $2${output:+: $output}"
    sleep 1
  done
}

# holds FILTER [JQ_ARGUMENT...]: whether jq gives one answer, and it is true. Unlike `jq -e`, this
# fails on empty input.
holds() { [[ $(jq "$@") == true ]]; }

# Prints the first of $1 ports in a row that no socket has, below those that the kernel hands out.
free_ports() {
  local first pattern
  while :; do
    first=$((20000 + RANDOM % 12000))
    pattern=$(seq "$first" $((first + $1 - 1)) | xargs printf ':%04X \n')
    grep -qF "$pattern" /proc/net/tcp* || break
  done
  echo "$first"
}

# Ends these children of the test, and waits for them.
stop() {
  local pid
  for pid; do
    kill "$pid" 2>/dev/null || true
    wait "$pid" 2>/dev/null || true
  done
}
