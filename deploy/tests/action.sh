#!/usr/bin/env bash
# The $names in single quotes are jq's, or are meant to stay as they are.
# shellcheck disable=SC2016
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source-path=SCRIPTDIR source=github/tools.sh
source deploy/tests/github/tools.sh
# shellcheck source-path=SCRIPTDIR source=github/stage.sh
source deploy/tests/github/stage.sh

readonly CASES=(changed_skill regression gates arms new_skill skips own_tasks instructions_file
  refusals hostile_text shards cut_short archives source_build)

usage() {
  cat <<USAGE
Usage: action.sh [CASE...]

Runs deploy/action as a runner would, on pull requests of a scratch repository, with
the scripted model and a mock of GitHub's API on loopback. The cases are:
${CASES[*]}

  SKILLTRIAL  The binary to test [default: target/release/skilltrial]

Needs Docker, curl, git, jq, openssl, pip, and what images/build-offline.sh needs.
USAGE
}

changed_skill() {
  pull_request 'write_skill skills/heron "It counted forty-two reeds."
    printf "max-run-usd = 9999\nmodel = \"dear\"\nprovider = \"openai\"\n" >skilltrial.toml
    echo "ANTHROPIC_API_KEY=planted-by-the-pull-request" >.env'
  GITHUB_TOKEN=set-for-the-whole-job action trials=6 args= fail-on-regression=true
  expect "a better skill helps against both" '.status == "success" and .commands == []
    and (.outputs | .verdict == "helps" and .["base-verdict"] == "helps" and .regression == "false"
      and .delta == "1" and .["base-delta"] == "1" and (.lo | tonumber | . > 0 and . < 1) and .hi == "1"
      and .decision == "adopt" and .["base-decision"] == "adopt" and .["cost-verdict"] == "dearer"
      and (.["cost-ratio"] | tonumber) > (.["base-cost-ratio"] | tonumber) and .["base-cost-verdict"] == "dearer"
      and .scripted == "true" and (.cost | tonumber > 0) and .["exit-code"] == "0")'
  check "it ran three arms in Docker, under the workflow's cap and model" holds '.sandbox == "docker"
    and .arms == ["none", "heron@head", "heron@base"] and .limits.maxRunUsd == 5 and .model != "dear"' \
    "$artifacts/skilltrial-skills-heron/meta.json"
  check "the artifact has a page and no hidden tests" test -s "$artifacts/skilltrial-skills-heron/index.html" \
    -a ! -e "$artifacts/skilltrial-skills-heron/state"
  check "the summary is marked as scripted" grep -qi scripted "$job/summary.md"
  check "it links to the artifact" grep -qF "$(output artifact-url)" "$job/summary.md"
  check "the pull request's .env was not read" lacks '.env gives' "$job/log"
  check "the checkout is as it was" test -z "$(git -C "$workspace" status --porcelain)"
  check "only the comment had a token" test "$(grep -v '^[a-z-]*:$' "$work/calls")" = comment:token-of-the-job
  check "there is one comment" holds --arg url "$(output comment-url)" \
    'length == 1 and .[0].html_url == $url and (.[0].body | test("scripted"; "i"))' "$comments"

  action
  check "the second run edits it" holds 'length == 1 and .[0].writes == 2' "$comments"
  expect "an artifact whose name is taken gets another" \
    '.status == "success" and (.outputs["artifact-url"] | test("skilltrial-skills-heron-[0-9a-f]{8}$"))'
  action github-token=read-only-token name=other
  expect "a 403 is only a warning" '.status == "success" and .outputs.verdict != ""
    and .outputs["comment-url"] == "" and (.commands | length == 1 and (.[0] | startswith("warning: No comment")))'
}

regression() {
  pull_request 'write_skill skills/egret "It forgot the count."'
  action skill=skills/egret trials=6 fail-on-regression=true
  expect "a skill that is worse than its base version fails the gate" '.status == "failure"
    and (.outputs | .["exit-code"] == "1" and .regression == "true" and .["base-verdict"] == "hurts"
      and .["base-delta"] == "-1" and .delta == "0" and .["artifact-url"] != "" and .["comment-url"] != "")'
  expect_failed_gates "the annotation names that gate" fail-on-regression
  action skill=skills/egret trials=6 comment=false upload=false
  expect "it passes without the gate" '.status == "success"
    and (.outputs | .regression == "true" and .["artifact-url"] + .["comment-url"] == "")'
}

gates() {
  pull_request 'write_skill skills/heron "It counted forty-two reeds."'
  action min-pass-rate=100% max-cost-ratio=50x fail-on-broken-task=true effort=low
  expect "a base version that passes nothing fails no gate" '.status == "success" and .commands == []'
  check "the effort reached the run" holds '.effort == "low"' "$artifacts/skilltrial-skills-heron/meta.json"
  check_gates_shown "each gate is shown to pass" \
    'min-pass-rate passed' 'max-cost-ratio passed' 'fail-on-broken-task passed'
  action min-pass-rate=80 max-cost-ratio=1.1 args='--sandbox process ./CLAUDE.md --arm vague:prompt=notes/count.md'
  expect "further arms leave it its base version" '.outputs["base-delta"] == "1" and .outputs.delta == "1"'
  expect_failed_gates "a change that costs too much fails that gate alone" max-cost-ratio
  check_gates_shown "both gates are shown" 'min-pass-rate passed' 'max-cost-ratio FAILED'

  action skill= skills='./skills/egret ./CLAUDE.md' min-pass-rate=80 fail-on-broken-task=true
  expect_failed_gates "with no base version, every skill is held to the gates" min-pass-rate
  check_gates_shown "the report shows them" 'min-pass-rate FAILED' 'fail-on-broken-task passed'
  check "and so does the artifact" holds '.gates | map(.pass) == [false, true]' "$artifacts/skilltrial-results/summary.json"
}

arms() {
  local process='--sandbox process'
  pull_request 'echo "forty-two reeds" >told.md'
  action skill= args="$process --arm told:prompt=told.md --baseline told" trials=6 \
    fail-on-regression=true fail-on-broken-task=true
  expect_failed_gates "a run with no skill is held to its own baseline" fail-on-regression fail-on-broken-task
  expect "and ends in a decision" '.outputs | .decision == "drop" and .["cost-verdict"] == "cheaper" and .delta == "-1"'
  action skill= args="$process --vary prompt=none,told.md" max-cost-ratio=1.1
  expect_failed_gates "so is a run whose arms are varied" max-cost-ratio
}

new_skill() {
  pull_request 'write_skill skills/stork "It counted forty-two reeds."'
  action skill=skills/stork/SKILL.md
  expect "a new skill has no base version" '.status == "success" and (.commands[0] | test("is new"))
    and .outputs.delta == "1" and .outputs["base-verdict"] == ""'
  GITHUB_EVENT_NAME=push GITHUB_EVENT_PATH=$work/empty.json action skill= skills=$'./skills/stork\n./skills/heron'
  expect "a push with two skills has results, and no single verdict" '.status == "success"
    and (.outputs | .results != "" and .verdict + .["comment-url"] == "" and .regression == "false")'
}

skips() {
  pull_request 'git rm -rq skills/egret; echo "# More" >>skills/heron/bench/answer/task.yaml'
  action tasks-dir=skills/heron/bench
  expect_skip "a skill that changed only on the base branch, and in its tasks" unchanged
  action skill=skills/egret
  expect_skip "a deleted skill" deleted
  jq '.pull_request.head.repo.full_name = "stranger/repo"' "$GITHUB_EVENT_PATH" >"$work/fork.json"
  GITHUB_EVENT_PATH=$work/fork.json action
  expect_skip "a fork" fork
}

own_tasks() {
  pull_request 'write_skill skills/heron "Changed."
    jq -n "[{query: \"What did it count?\", should_trigger: true}]" >skills/heron/queries.json'
  action tasks-dir=skills/heron/queries.json fail-on-regression=true
  check "tasks inside the skill are kept from the agent" \
    test "$(find "$job"/temp/*/head/heron -maxdepth 1 -type f -printf '%f\n' | LC_ALL=C sort | xargs)" = 'SKILL.md later.md'
  expect "a trigger set passes no gate in silence" \
    '.status == "success" and .outputs.regression == "" and (.commands[0] | test("checked nothing"))'
  check_gates_shown "nor is that gate shown to pass"
  action tasks-dir=skills/heron/queries.json min-pass-rate=50 max-cost-ratio=1000
  expect_failed_gates "it fails on its pass rate, and on a cost that has no baseline" min-pass-rate max-cost-ratio
  check_gates_shown "which is shown" 'min-pass-rate FAILED' 'max-cost-ratio FAILED'
  check "its base version is not held to them" lacks 'base passes' "$job/summary.md"

  pull_request 'write_skill skills/heron "Changed."
    mkdir skills/heron/evals && cp -R tasks/answer skills/heron/evals/added
    sed -i "s/^id: answer/id: added/" skills/heron/evals/added/task.yaml'
  action tasks-dir= suite=evals
  check "both versions are tested on the evals under review" \
    test "$(jq -r .task "$job"/temp/*/run/results.jsonl | xargs)" = 'added added added'
}

instructions_file() {
  pull_request 'echo "It counted forty-two reeds." >notes/count.md'
  action skill=CLAUDE.md
  expect "a change to an imported file is tested" '.outputs["base-delta"] == "1"'
  pull_request 'echo more >notes/unrelated.md'
  action skill=CLAUDE.md
  expect_skip "a change beside an instructions file" unchanged
}

refusals() {
  pull_request 'write_skill skills/heron "Changed."; ln -s "$work" skills/outside'
  GITHUB_EVENT_NAME=pull_request_target refused pull_request_target
  refused 'Set `max-run-usd`' max-run-usd=
  refused '`--max-run-usd`' args='--max-run-usd 9999'
  refused '`--until-decided`' args=--until-decided
  refused '`--vary` would' args='--vary effort=low,high'
  refused '`--baseline` can' args=--baseline=heron@base
  refused '`--min-pass-rate`' args='--min-pass-rate 80'
  refused '`min-pass-rate` must be' min-pass-rate=0.8
  refused '`max-cost-ratio` must be' max-cost-ratio=1,5
  refused '`fail-on-broken-task` must be' fail-on-broken-task=yes
  refused 'the job with `merge`' shard=1/2 min-pass-rate=80
  refused 'not closed' args="--agent-args 'open"
  refused '`fail-on-regression` must be' fail-on-regression=yes
  refused 'outside the workspace' skill=skills/outside
  refused 'nothing at the path' skill=skills/misspelt
  refused 'lacks the base commit' base=--output=pwned
  check_out 1
  refused 'lacks the base commit'
  check_out 2
  action trials=many
  expect "a flag that skilltrial refuses fails the step" \
    '.status == "failure" and .outputs["exit-code"] == "2" and .outputs.results == ""'
}

hostile_text() {
  local name=$'skills/-$(touch pwned) "`id`"\nverdict=hurts\n::error::by a name ##[error]*'
  pull_request 'write_skill "$name" "It counted forty-two reeds."'
  action skill="$name" args='--sandbox process --agent-command "$(touch pwned)"' agent=
  expect "a hostile path is only a path" '.status == "success" and .outputs.verdict == "inconclusive"
    and (.commands | length == 1 and (.[0] | test("is new")))'
  action model=$'x\n::error::by an input' trials=$'$(touch pwned)\n::error::by an input' skill="$name"
  check "an input's command reaches the log" grep -q '^::error::by an input' "$job/log"
  expect "and is not obeyed" '.commands | all(test("by an input") | not)'
  refused '`name` may have' name=$'x\nmode=run'
  check "no input was run" test -z "$(find "$work" -name pwned)"

  action skill="$name" name=odd
  expect "the agent's output is not obeyed" '.outputs.delta == "1" and (.commands | length == 1)'
  check "a file that no artifact can hold is packed" grep -q 'odd:name.txt' "$artifacts/skilltrial-odd/unportable-names.tar"
}

shards() {
  local index
  pull_request 'write_skill skills/heron "It counted forty-two reeds."'
  action shard=2/2 trials=6 name=whole max-run-usd=0.000001
  expect "a shard that is cut short fails" '.outputs["exit-code"] == "3" and .outputs["artifact-id"] != ""'
  for index in 1 2; do
    GITHUB_RUN_ATTEMPT=$index action shard=$index/2 trials=6 name=whole fail-on-regression=true
    expect "shard $index has results, and no verdict or comment" '.status == "success"
      and (.commands[0] | test("checks nothing"))
      and (.outputs | .cost != "" and .verdict + .regression + .["comment-url"] == "")'
  done
  cp -R "$artifacts" "$work/shards"
  action merge="$work/shards" max-run-usd= name=whole min-pass-rate=100
  expect "the shards' last attempts are merged, with a verdict and a comment" '.status == "success"
    and (.commands[0] | test("was run again"))
    and (.outputs | .verdict == "helps" and .["base-verdict"] == "helps" and .["comment-url"] != "")'
  check "their cost is the sum" holds -s --argjson cost "$(output cost)" \
    'map(.spentUsd) | add - $cost | fabs < 1e-9' "$work"/shards/*-shard-{1,2-*}/meta.json
  check "each trial is there once" holds -s 'length == 18' "$artifacts/skilltrial-whole/results.jsonl"
  check_gates_shown "the merged run is held to the gate" 'min-pass-rate passed'
  action merge="$work/shards" name=dear max-cost-ratio=1.1
  expect_failed_gates "and can fail one" max-cost-ratio
  action merge="$work/shards/skilltrial-whole-shard-1" name=part min-pass-rate=100
  check_gates_shown "an incomplete run passes no gate" 'min-pass-rate FAILED'
  expect "a missing shard fails the step, with no verdict" '.status == "failure"
    and (.outputs | .["exit-code"] == "3" and .verdict + .regression + .cost == "" and .["artifact-url"] != "")'
  action merge="$work/nothing"
  expect "so does a folder with no shard" '.status == "failure" and .outputs["exit-code"] == "3"'
  registry_scripts
}

registry_scripts() {
  local index
  SKILLS=file://$origin//skills/egret MODEL=sonnet TRIALS=3 SHARDS=3 MAX_RUN_USD=100 GITHUB_OUTPUT=$work/plan \
    deploy/release/plan-shards.sh "$SKILLTRIAL" "$work/set-up" >"$work/plan.log"
  check "the plan divides the cap" test "$(<"$work/plan")" = $'shards=["1/3","2/3","3/3"]\nshard-usd=33.33'
  tar -xf "$work/set-up/cache.tar" -C "$work/set-up"
  git -C "$origin" commit --quiet --allow-empty --message "The branch moves on"
  SKILLTRIAL_CACHE=$work/set-up/cache action skill= skills="file://$origin//skills/egret" name=planned args=--offline
  check "a run with the plan's cache tests the planned commit" holds --arg sha "$(git -C "$origin" rev-parse HEAD~)" \
    '.skills[0].sha == $sha' "$artifacts/skilltrial-planned/meta.json"

  action merge="$artifacts/skilltrial-planned" name=baseless
  expect "results that lack the pull request's base version fail" '.outputs["exit-code"] == "3"
    and .outputs.verdict == "" and (.commands[0] | test("not compared with its base"))'

  for index in whole planned; do
    env -C "$workspace" SKILLTRIAL="$SKILLTRIAL" "$PWD/deploy/release/leaderboard.sh" \
      "$artifacts/skilltrial-$index" "$work/site-$index" --sample >"$work/leaderboard.log"
  done
  check "the leaderboard's branch keeps both runs" test "$(git -C "$origin" rev-list --count leaderboard)" = 2 \
    -a "$(git -C "$origin" ls-tree -d leaderboard runs/ | wc -l)" = 2 -a -s "$work/site-planned/index.html"
}

has_a_row() { grep -qs . "$job"/temp/*/run/results.jsonl; }

cut_short() {
  local kept='(.outputs | .["exit-code"] == "3" and .verdict + .regression == "" and .["artifact-url"] != "")'
  pull_request 'write_skill skills/heron "It takes its time."'
  start_action name=cancelled keep-state=true
  await 60 "a first trial" has_a_row
  kill -INT "$runner"
  wait "$runner"
  expect "a cancelled job keeps its results" ".status == \"cancelled\" and $kept"
  check "they hold the finished trials" holds -s 'length > 0 and length < 3' "$artifacts/skilltrial-cancelled/results.jsonl"
  check "the run ended in good order" holds '.ending != null' "$artifacts/skilltrial-cancelled/meta.json"
  check "the summary says that it is incomplete" grep -q INCOMPLETE "$job/summary.md"

  action name=late time-limit=0.1
  expect "so does a run that reaches its time limit" ".status == \"failure\" and $kept"

  pull_request 'write_skill skills/heron "It counted forty-two reeds."'
  action name=capped max-run-usd=0.000001 keep-state=true
  expect "and one that reaches its cap" ".status == \"failure\" and $kept"
  tar -xzf "$artifacts"/state-skilltrial-capped-*/run.tar.gz -C "$work"
  rm -r "$job/temp"
  SKILLTRIAL_CACHE=$work/other-cache "$SKILLTRIAL" resume "$work/run" --as-stored --sandbox process \
    --max-run-usd 5 &>>"$job/log"
  check "its state can be resumed elsewhere" holds -s 'length == 3' "$work/run/results.jsonl"
}

archives() {
  local archive release=$work/github/files/owner/skilltrial/releases/download/v1.2.3
  pull_request 'write_skill skills/heron "Changed."'
  archive=$(deploy/release/archive.sh "$release" "$work/skilltrial")
  export GITHUB_ACTION_REPOSITORY=owner/skilltrial GITHUB_ACTION_REF=v1.2.3
  action binary=
  expect "an action at a tag runs that release" '.status == "success" and .outputs.verdict != ""'
  refused 'checksum is not' binary= archive="$archive" archive-sha256="$(sha256sum <LICENSE | head -c 64)"
  refused 'no file or https address' binary= archive="$GITHUB_API_URL/skilltrial.tar.gz"
  echo damage >>"$archive"
  refused 'checksum is not' binary=
  unset GITHUB_ACTION_REPOSITORY GITHUB_ACTION_REF
}

source_build() {
  pull_request 'write_skill skills/heron "Changed."'
  mkdir -p "$work/source/deploy" "$work/bin"
  cp -R deploy/action "$work/source/deploy"
  cat >"$work/bin/cargo" <<CARGO
#!/usr/bin/env bash
echo "build with key [\${ANTHROPIC_API_KEY-}]" >>"$work/builds"
install -D "$work/skilltrial" "\${*: -1}/release/skilltrial"
CARGO
  chmod +x "$work/bin/cargo"
  local action_folder=$work/source/deploy/action PATH=$work/bin:$PATH
  ANTHROPIC_API_KEY=a-dummy-key-for-the-run action binary=
  action binary=
  expect "an action with no release runs its own build" '.status == "success" and .outputs.verdict != ""'
  check "it is built once, without the keys" test "$(<"$work/builds")" = 'build with key []'
  echo changed >"$work/source/Cargo.toml"
  action binary=
  check "and again when the source changes" test "$(wc -l <"$work/builds")" = 2
}

case ${1-} in -h | --help) usage && exit 0 ;; esac
for case; do [[ " ${CASES[*]} " == *" $case "* ]] || die "there is no case $case; see --help"; done
(($#)) || set -- "${CASES[@]}"
need docker curl git jq openssl python3 "$SKILLTRIAL"
install_yaml
images/build-offline.sh
set_stage
for case; do "$case"; done
say "The action passed in ${SECONDS}s"
