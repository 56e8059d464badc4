#!/usr/bin/env bash
set -euo pipefail

usage() {
  cat <<'USAGE'
Usage: plan-shards.sh BINARY FOLDER

Checks for free the run that SKILLS, MODEL, TRIALS, SHARDS and MAX_RUN_USD describe.
It writes the fetched skills to FOLDER/cache.tar, so that every shard can test the same
commits. It adds the outputs `shards`, a JSON list, and `shard-usd`, each one's cap,
to GITHUB_OUTPUT.
USAGE
}

die() {
  echo "error: $*" >&2
  exit 2
}

case $#:${1-} in
  *:-h | *:--help) usage && exit 0 ;;
  2:*) ;;
  *) usage >&2 && exit 2 ;;
esac
[[ $SHARDS =~ ^([1-9]|[12][0-9]|3[0-2])$ ]] || die "the shards must be from 1 to 32"
[[ $MAX_RUN_USD =~ ^[0-9]+(\.[0-9]+)?$ ]] || die "the cap must be a number of dollars"
shard_usd=$(jq -n --arg all "$MAX_RUN_USD" "(\$all | tonumber) * 100 / $SHARDS | floor / 100")
read -rd '' -a names <<<"$SKILLS" || true

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export SKILLTRIAL_CACHE=$work/cache
mkdir -p "$2" "$SKILLTRIAL_CACHE"
# Skills have a say in its notes, so no line may pass for one of the runner's commands.
"$1" run --dry-run --no-defaults --suite=builtin --model="$MODEL" --trials="$TRIALS" \
  --shard="$SHARDS/$SHARDS" --max-run-usd="$shard_usd" -- "${names[@]}" 2>&1 |
  tr -d '\r' | sed 's/##\[/## [/g; s/^/| /'
tar -cf "$2/cache.tar" -C "$work" cache

{
  echo "shards=$(jq -nc "[range($SHARDS) | \"\\(. + 1)/$SHARDS\"]")"
  echo "shard-usd=$shard_usd"
} >>"$GITHUB_OUTPUT"
