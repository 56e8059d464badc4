#!/usr/bin/env bash
# Makes the publishable copy of the run, or of the merged shards, and sets the outputs.
# Its messages are Markdown, with backquotes.
# shellcheck disable=SC2016
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

readonly RESULTS=$WORK/results COMPARISON=$WORK/comparison.json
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

# Every other run has its baseline as its first arm. A summary of no trials does not know the baseline.
is_trigger_set() {
  jq -e --slurpfile meta "$RESULTS/meta.json" '.skills != [] and .baseline != $meta[0].arms[0]' \
    "$RESULTS/summary.json" >/dev/null
}

# Prints the arms of the changed skill and of its base version, if the run has them. Their ids come
# from the folders that prepare.sh makes, which a job that merges may not have.
find_versions() {
  [[ -d $WORK/base || $MODE == merge ]] || return 0
  jq -r --slurpfile summary "$RESULTS/summary.json" '(.arms - [$summary[0].baseline]) as $arms
    | first($arms[] | select(endswith("@head")) | [., sub("@head$"; "@base")] | select(. - $arms == []))[]' \
    "$RESULTS/meta.json"
}

# Prints the flags of `skilltrial comment` that say which arms are under review.
reviewed_arms() {
  if ((${#versions[@]})); then
    echo "--skill=${versions[0]}"
    is_trigger_set || echo "--base=${versions[1]}"
  else
    # An arm is the only one under review although it has a placebo.
    jq -r '.baseline as $baseline | [.skills[] | select(.skill != $baseline and .placeboOf == null)]
      | select(length == 1) | "--skill=\(.[0].skill)"' "$RESULTS/summary.json"
  fi
}

# Decides which arms the comment and the reports hold to which gates. Sets $versions.
choose_flags() {
  mapfile -t versions < <(find_versions)
  if is_trigger_set && grep -qx -- --fail-on-regression "$WORK/gates"; then
    tell warning 'A trigger set has no verdict, so `fail-on-regression` checked nothing.'
    sed -i '/^--fail-on-regression$/d' "$WORK/gates"
  fi
  reviewed_arms >"$WORK/comment-flags"
  cat "$WORK/gates" >>"$WORK/comment-flags"
  # `report` holds every arm to its gates, and a base version must not fail one.
  if ((${#versions[@]} == 0)) && [[ -s $WORK/gates ]]; then
    cp "$WORK/gates" "$WORK/report-flags"
    # shellcheck disable=SC2119
    report
  fi
}

set_verdict_outputs() {
  set_outputs "$COMPARISON" 'def figures: {decision, verdict, "cost-verdict": .costVerdict,
      "cost-ratio": .costRatio.ratio} + (.delta | {delta, lo, hi});
    {regression} + (.againstNone | figures) + (.againstBase | figures | with_entries(.key |= "base-\(.)"))'
}

judge() {
  local code=0
  compare --dry-run >"$COMPARISON" || code=$?
  # The report has neither the comparison of the two versions nor their gates, so this goes above it.
  if ((${#versions[@]})); then
    jq -r 'select(.againstBase or .gates != []).body' "$COMPARISON" >>"$GITHUB_STEP_SUMMARY"
  fi
  [[ $(exit_code) == 0 ]] || return 0
  if [[ -d $WORK/base ]] && ((${#versions[@]} == 0)); then
    tell error 'The results lack the two versions of `skill`, so the change was not compared with its base.'
    code=3
  fi
  if ((code > 1)); then
    set_exit_code 3
    return
  fi
  is_trigger_set || set_verdict_outputs
  jq -r '.gates[] | "The gate \(.name) \(if .pass then "passed" else "failed" end): \(.message)"' "$COMPARISON"
  jq -r '.gates[] | select(.pass | not).name' "$COMPARISON" >"$WORK/failed-gates"
  set_exit_code "$code"
}

if [[ -e $WORK/dotenv || -L $WORK/dotenv ]]; then mv "$WORK/dotenv" .env; fi
if [[ $MODE == merge ]]; then
  merge_shards
elif [[ -f $WORK/run/meta.json ]]; then
  copy_run
else
  exit 0
fi
touch "$WORK/comment-flags" "$WORK/report-flags"
set_output results "$RESULTS"

# An error from here on must not pass for a run that met its gates.
trap 'set_exit_code 3' ERR
set -o errtrace
pack_unportable_names
set_outputs "$RESULTS/meta.json" "{scripted, cost: ($cost)}"
if [[ ! -f $RESULTS/summary.json ]]; then
  set_exit_code 3
  exit 0
fi
set_outputs "$RESULTS/summary.json" '{notional}'
if [[ $MODE != shard ]]; then
  choose_flags
  judge
fi
