#!/usr/bin/env bash
# Checks the inputs, decides whether anything should run, and writes the words of the run.
# Its messages are Markdown, with backquotes, and action.yml sets the INPUT_ variables.
# shellcheck disable=SC2016,SC2153
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source-path=SCRIPTDIR source=versions.sh
source "$(dirname "$0")/versions.sh"

# The inputs that are flags of the same name.
readonly PLAIN_FLAGS=(tasks-dir suite trials agent provider model effort judge shard)
# The inputs that are gates. They are checked after the run, and only on the arms that are under review.
readonly GATES=(fail-on-regression min-pass-rate max-cost-ratio fail-on-broken-task)
# Flags that the action sets itself, or that would leave it no results.
readonly OWN_FLAGS=(max-run-usd skills out run-id dry-run detach no-defaults)

# input NAME
input() {
  local variable=INPUT_${1^^}
  variable=${variable//-/_}
  printf '%s' "${!variable}"
}

event() { jq -r "$1 // empty" "$GITHUB_EVENT_PATH"; }

# skip REASON MESSAGE
skip() {
  tell notice "$2 Nothing was run or spent."
  set_output skipped "$1"
  set_exit_code 0
  exit 0
}

check_event() {
  if [[ $GITHUB_EVENT_NAME == pull_request_target ]]; then
    fail 'It does not run on `pull_request_target`, where a fork could spend your keys. Use `pull_request`.'
  fi
  if [[ $pull_request && $(event .pull_request.head.repo.full_name) != "$GITHUB_REPOSITORY" ]]; then
    skip fork "A fork's pull request gets no secrets. To test it, push its commits to a branch of this repository."
  fi
}

check_inputs() {
  local switch
  [[ $(uname -s) == Linux ]] || fail 'It needs a Linux runner.'
  for switch in fail-on-regression fail-on-broken-task upload keep-state comment; do
    [[ $(input "$switch") =~ ^(true|false)$ ]] || fail "\`$switch\` must be \`true\` or \`false\`."
  done
  [[ $INPUT_TIME_LIMIT =~ ^[0-9]+(\.[0-9]+)?$ && $INPUT_TIME_LIMIT =~ [1-9] ]] ||
    fail '`time-limit` must be a number of minutes.'
  [[ $INPUT_NAME =~ ^[A-Za-z0-9._-]{0,60}$ ]] ||
    fail '`name` may have up to 60 letters, digits, dots, dashes and underscores.'
  [[ $INPUT_SHARD =~ ^([0-9]+/[0-9]+)?$ ]] || fail '`shard` must be I/N, as in `1/4`.'
  [[ -z $INPUT_SKILL || -z $INPUT_SKILLS ]] || fail 'Give `skill` or `skills`, and not both.'
  [[ -z $INPUT_SHARD || -z $INPUT_MERGE ]] || fail 'Give `shard` or `merge`, and not both.'
  [[ -z $INPUT_BASE || $INPUT_SKILL ]] || fail '`base` needs `skill`.'
  [[ $INPUT_MAX_RUN_USD || $INPUT_MERGE ]] ||
    fail 'Set `max-run-usd` to the most that this job may spend, or to `none`.'
}

# is_between TEXT LEAST MOST
is_between() {
  [[ $1 =~ ^[0-9]*\.?[0-9]+$ ]] || return
  LC_ALL=C awk -v number="$1" -v least="$2" -v most="$3" 'BEGIN { exit !(least <= number && number <= most) }'
}

# skilltrial sees these only once the run is paid for, so its ranges are checked here too.
check_gates() {
  local rate=${INPUT_MIN_PASS_RATE%\%} ratio=${INPUT_MAX_COST_RATIO%[xX]}
  if [[ $INPUT_MIN_PASS_RATE && $rate != 0 ]] && ! is_between "$rate" 1 100; then
    fail '`min-pass-rate` must be a percentage up to 100, such as `80`, and not a fraction.'
  fi
  if [[ $INPUT_MAX_COST_RATIO ]] && ! is_between "$ratio" 0.001 1000; then
    fail '`max-cost-ratio` must be a number from 0.001 to 1000, such as `1.5`.'
  fi
  [[ $INPUT_SHARD ]] || return 0
  if [[ $INPUT_MIN_PASS_RATE$INPUT_MAX_COST_RATIO || $INPUT_FAIL_ON_BROKEN_TASK == true ]]; then
    fail 'A shard has too few of the trials to check a gate. Give the gates to the job with `merge`.'
  fi
  if [[ $INPUT_FAIL_ON_REGRESSION == true ]]; then
    tell warning 'A shard has no verdict, so `fail-on-regression` checks nothing. Give it to the job with `merge`.'
  fi
}

# Sets $more to the words of `args`. xargs knows quotes, and expands nothing.
read_args() {
  local flag
  xargs --no-run-if-empty printf '%s\0' <<<"$INPUT_ARGS" >"$WORK/args" ||
    fail '`args` has a quote that is not closed.'
  mapfile -d '' more <"$WORK/args"
  for flag in "${PLAIN_FLAGS[@]}" "${GATES[@]}" "${OWN_FLAGS[@]}"; do
    if has_flag "$flag"; then fail "\`args\` may not have \`--$flag\`: the action or an input sets it."; fi
  done
}

has_flag() { grep -qzE -- "^--$1(=|\$)" "$WORK/args"; }

# Sets $arms.
choose_arms() {
  if [[ -z $INPUT_SKILL ]]; then
    read -rd '' -a arms <<<"$INPUT_SKILLS" || true
    return
  fi
  locate_skill
  # Both versions have evals, and those under review are the ones to run.
  if [[ $INPUT_SUITE == evals && -z $INPUT_TASKS_DIR ]]; then
    INPUT_TASKS_DIR=$repository/$skill
    INPUT_SUITE=
  fi
  if [[ $pull_request || $INPUT_BASE ]]; then
    choose_versions
  else
    arms=("$repository/$skill")
  fi
  if ((${#arms[@]} > 1)); then check_versions_can_be_compared; fi
}

check_versions_can_be_compared() {
  local remedy='Leave it out, or name the skill in `skills`, which tests no base version.'
  if has_flag until-decided; then
    fail '`--until-decided` would stop the two versions at different rounds, so they could not be compared.'
  fi
  if has_flag vary; then
    fail "\`--vary\` would make several arms of each version, so the two could not be compared. $remedy"
  fi
  if has_flag baseline; then
    fail "\`--baseline\` can't be set for a skill that is compared with its base version and with no skill. $remedy"
  fi
}

write_arguments() {
  local words=(--no-defaults "--out=$WORK/run" "--run-id=$run_id") flag value
  for flag in "${PLAIN_FLAGS[@]}"; do
    value=$(input "$flag")
    if [[ $value ]]; then words+=("--$flag=$value"); fi
  done
  # A runner keeps no cache, so each job would pay for new tasks, and no two could be compared.
  if [[ -z $INPUT_SUITE$INPUT_TASKS_DIR ]] && ! has_flag '(tasks|tags?|from-repo)'; then
    words+=(--suite=builtin)
  fi
  words+=("--max-run-usd=$INPUT_MAX_RUN_USD")
  printf '%s\0' "${words[@]}" "${more[@]}" -- "${arms[@]}" >"$WORK/arguments"
}

write_gates() {
  local gate value
  for gate in "${GATES[@]}"; do
    value=$(input "$gate")
    case $value in
      '' | false) ;;
      true) echo "--$gate" ;;
      *) echo "--$gate=$value" ;;
    esac
  done >"$WORK/gates"
}

default_name() {
  local name=${INPUT_SKILL//[^A-Za-z0-9_]/-}
  name=$(tr -s - <<<"$name" | tail -c 60 | sed 's/^-//; s/-$//')
  echo "${name:-results}"
}

WORK=$(mktemp -d "$RUNNER_TEMP/skilltrial.XXXXXX")
set_exit_code 2
set_output work "$WORK"
command -v jq >/dev/null || fail 'The runner needs `jq`.'

pull_request=$(event .pull_request.number)
check_event
check_inputs
check_gates
read_args
choose_arms

name=${INPUT_NAME:-$(default_name)}
share=${INPUT_SHARD:+-shard-${INPUT_SHARD%/*}}
artifact=skilltrial-$name$share
run_id=$name-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT$share
mode=run
if [[ $INPUT_SHARD ]]; then
  mode=shard
elif [[ $INPUT_MERGE ]]; then
  mode=merge
fi
write_arguments
write_gates

set_output mode "$mode"
set_output name "$name"
set_output artifact "$artifact"
set_output unique-artifact "$artifact-$(random_hex 4)"
if [[ $pull_request && $mode != shard ]]; then set_output comment "$INPUT_COMMENT"; fi
