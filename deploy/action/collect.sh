#!/usr/bin/env bash
# Makes the publishable copy of the run, or of the merged shards, and sets the outputs.
# Its messages are Markdown, with backquotes.
# shellcheck disable=SC2016
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

readonly RESULTS=$WORK/results
# A filter of meta.json. A run that was killed has spent more than it has recorded.
cost='if .ending then .spentUsd else null end'

copy_run() {
  if [[ $INPUT_KEEP_STATE == true ]] && tar -czf "$WORK/run.tar.gz" -C "$WORK" run; then
    set_output state "$WORK/run.tar.gz"
  fi
  # The run has printed the report already, and its exit code stands.
  skilltrial report run --out results >/dev/null || true
  if [[ ! -f $RESULTS/index.html ]]; then
    tell warning 'No report could be made, so the results are uploaded as they are.'
    set_exit_code 3
    mkdir -p "$RESULTS"
    tar -c -C "$WORK/run" --exclude=./state . | tar -x -C "$RESULTS"
  fi
}

# Prints the folder of each of these meta.json files, unless a re-run of its job has replaced it.
latest_attempts() {
  jq -rn '[inputs | {folder: (input_filename | rtrimstr("/meta.json")), job: .runId}
      + (.runId | capture("^(?<job>.*)-(?<attempt>[0-9]+)-shard-(?<shard>[0-9]+)$") // {})]
    | group_by([.job, .shard])[] | (map(.attempt // 0 | tonumber) | max) as $last
    | .[] | select((.attempt // 0 | tonumber) == $last).folder' "$@"
}

merge_shards() {
  local found shards code=0
  set_exit_code 3
  # An artifact that is downloaded alone gets no folder of its own.
  mapfile -d '' found < <(find "$(realpath -m -- "$INPUT_MERGE")" -maxdepth 2 -name meta.json -print0)
  ((${#found[@]})) || fail 'The folder that `merge` names holds no shard.'
  latest_attempts "${found[@]}" >"$WORK/shards" || fail 'A shard is damaged. The log says where.'
  mapfile -t shards <"$WORK/shards"
  if ((${#shards[@]} < ${#found[@]})); then
    tell notice 'A shard was run again. Its earlier trials, and what they cost, are left out.'
  fi
  skilltrial report "${shards[@]}" --out results || code=$?
  if ((code <= 2)); then set_exit_code "$code"; fi
  [[ -f $RESULTS/index.html ]] || fail 'The shards could not be merged. The log says why.'
  # A lone shard has recorded only its own part of the cost.
  if [[ $(jq -r '.shard // "1/1"' "$RESULTS/meta.json") != 1/1 ]]; then cost=null; fi
}

# An agent names the files that it leaves, and one such name would fail the whole upload.
pack_unportable_names() {
  (cd "$RESULTS" && find . -name $'*["*:<>?|\r\n]*' -prune -print0) >"$WORK/unportable"
  if [[ -s $WORK/unportable ]]; then
    tar -cf "$RESULTS/unportable-names.tar" -C "$RESULTS" --remove-files --null -T "$WORK/unportable"
  fi
}

# set_outputs FILE FILTER: one for each field of the object that the filter makes, unless it is null.
set_outputs() {
  local name value
  jq -r "$2"' | to_entries[] | select(.value != null) | [.key, .value] | @tsv' "$1" |
    while IFS=$'\t' read -r name value; do set_output "$name" "$value"; done
}

judge() {
  if [[ $(jq -r '.arms[0]' "$RESULTS/meta.json") != none ]]; then
    if [[ $INPUT_FAIL_ON_REGRESSION == true ]]; then
      tell warning 'A trigger set has no verdict, so `fail-on-regression` checked nothing.'
    fi
    return
  fi
  if ! compare --dry-run >"$WORK/comparison.json"; then
    set_exit_code 3
    return
  fi
  set_outputs "$WORK/comparison.json" '{regression}
    + (.againstNone | {verdict} + .delta | {verdict, delta, lo, hi})
    + (.againstBase | {verdict} + .delta | {verdict, delta, lo, hi} | with_entries(.key |= "base-\(.)"))'
  if [[ $INPUT_FAIL_ON_REGRESSION == true && $(jq .regression "$WORK/comparison.json") == true ]]; then
    set_exit_code 1
  fi
  # The report has each version only against no skill, so this goes above it.
  jq -r 'select(.againstBase).body' "$WORK/comparison.json" >>"$GITHUB_STEP_SUMMARY"
}

if [[ -e $WORK/dotenv || -L $WORK/dotenv ]]; then mv "$WORK/dotenv" .env; fi
if [[ $MODE == merge ]]; then
  merge_shards
elif [[ -f $WORK/run/meta.json ]]; then
  copy_run
else
  exit 0
fi
set_output results "$RESULTS"

# An error from here on must not pass for a run in which nothing hurts.
trap 'set_exit_code 3' ERR
set -o errtrace
pack_unportable_names
set_outputs "$RESULTS/meta.json" "{scripted, cost: ($cost)}"
if [[ -f $RESULTS/summary.json ]]; then set_outputs "$RESULTS/summary.json" '{notional}'; fi
if [[ $MODE != shard && $(exit_code) == 0 ]]; then judge; fi
