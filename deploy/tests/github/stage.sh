# What action.sh's cases run on: a repository with pull requests, GitHub's variables and its API.
# shellcheck shell=bash disable=SC2016

set_stage() {
  local port
  work=$(mktemp -d) jobs_run=0 job='' runner='' api='' action_folder=$PWD/deploy/action
  origin=$work/origin workspace=$work/workspace artifacts=$work/store/artifacts
  comments=$work/github/comments.json
  trap clear_stage EXIT
  port=$(free_ports 2)
  unset "${!GITHUB_@}" "${!ANTHROPIC_@}" "${!OPENAI_@}" CLAUDE_CODE_OAUTH_TOKEN GH_TOKEN
  export GITHUB_REPOSITORY=owner/repo GITHUB_RUN_ID=1000 GITHUB_RUN_ATTEMPT=1
  export GITHUB_EVENT_NAME=pull_request GITHUB_EVENT_PATH=$work/event.json
  export GITHUB_API_URL=http://127.0.0.1:$port GITHUB_SERVER_URL=https://127.0.0.1:$((port + 1))
  export CURL_CA_BUNDLE=$work/github/tls.pem no_proxy=127.0.0.1 NO_PROXY=127.0.0.1
  export SKILLTRIAL_CACHE=$work/cache SKILLTRIAL_CONFIG=$work/config
  export GIT_CONFIG_GLOBAL=$work/gitconfig
  git config --global user.name Tester
  git config --global user.email tester@example.com
  echo '{}' >"$work/empty.json"

  # The binary, behind a script that notes the tokens which each command is given.
  printf '#!/usr/bin/env bash\necho "$1:${GITHUB_TOKEN-}${GH_TOKEN-}" >>%q\nexec %q "$@"\n' \
    "$work/calls" "$SKILLTRIAL" >"$work/skilltrial"

  mkdir -p "$work/github/files"
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=github \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$CURL_CA_BUNDLE" -out "$CURL_CA_BUNDLE" 2>/dev/null
  python3 deploy/tests/github/api.py "$work/github" "$port" 2>"$work/github/log" &
  api=$!
  make_origin
  await 20 "the mock of GitHub" curl --silent "$GITHUB_API_URL"
}

clear_stage() {
  if (($? != 0)) && [[ $job ]]; then tail -n 60 "$job"/{log,job.json} >&2 || true; fi
  stop "$api" "$runner"
  rm -rf "$work"
}

# write_skill FOLDER DESCRIPTION
write_skill() {
  mkdir -p -- "$1"
  printf -- '---\nname: bird\ndescription: %s\n---\n\nAsk the bird.\n' "$2" >"$1/SKILL.md"
}

make_origin() {
  git init --quiet --initial-branch=main "$origin"
  mkdir -p "$origin"/{notes,skills/heron}
  cp -R deploy/tests/fixtures/tasks deploy/tests/github/script.yaml "$origin"
  (
    cd "$origin" || exit
    echo 'outputs: ["*.txt"]' >>tasks/answer/task.yaml
    cp -R tasks skills/heron/bench
    write_skill skills/heron "It has not counted yet."
    write_skill skills/egret "It counted forty-two reeds."
    echo "See @notes/count.md." >CLAUDE.md
    echo "Nobody has counted." >notes/count.md
    git add --all && git commit --quiet --message "Start"
    git tag start
    echo "Later." >skills/heron/later.md
    git add --all && git commit --quiet --message "Go on after the pull requests branched"
  )
}

# pull_request SCRIPT: a pull request with that change, whose base has since moved on.
pull_request() {
  (
    cd "$origin" || exit
    git checkout --quiet --detach start
    eval "$1"
    git add --all --force && git commit --quiet --message "Change"
    jq -n --arg head "$(git rev-parse HEAD)" --arg base "$(git rev-parse start)" '{number: 7, pull_request:
      {number: 7, base: {sha: $base}, head: {sha: $head, repo: {full_name: "owner/repo"}}}}' >"$GITHUB_EVENT_PATH"
    git checkout --quiet -B merge main
    git merge --quiet --no-ff --no-edit "$(jq -r .pull_request.head.sha "$GITHUB_EVENT_PATH")"
    git checkout --quiet main
  )
  check_out 2
  rm -rf "$artifacts"
  echo '[]' >"$comments"
}

# check_out DEPTH
check_out() {
  rm -rf "$workspace"
  git clone --quiet --depth="$1" --branch=merge "file://$origin" "$workspace"
}

# start_action [INPUT=VALUE...]: sets $job to its folder, and $runner to its process. The model runs
# only this folder's script, so the cases that are not about Docker can do without it.
start_action() {
  job=$work/job-$((++jobs_run))
  : >"$work/calls"
  # An asynchronous command would otherwise ignore SIGINT.
  env --default-signal=INT -C "$workspace" python3 "$PWD/deploy/tests/github/runner.py" \
    "$action_folder" "$job" "$work/store" binary="$work/skilltrial" skill=skills/heron tasks-dir=tasks \
    agent=builtin provider=scripted:script.yaml judge=none trials=1 max-run-usd=5 \
    args='--sandbox process' "$@" &
  runner=$!
}

action() {
  start_action "$@"
  wait "$runner"
  runner=''
}

output() { jq -r --arg name "$1" '.outputs[$name]' "$job/job.json"; }

lacks() { ! grep -qF -- "$1" "$2"; }

# expect CLAIM FILTER [JQ_ARGUMENT...]
expect() { check "$1" holds "${@:2}" "$job/job.json"; }

# expect_skip WHAT REASON
expect_skip() {
  expect "$1 is skipped" '.status == "success" and (.commands[0] | test("^notice: .*Nothing was run"))
    and .outputs.skipped == $reason and .outputs["exit-code"] == "0"' --arg reason "$2"
  [[ ! -s $work/calls && -s $job/summary.md ]] || die "skilltrial was started, or the summary is empty"
}

# expect_failed_gates CLAIM GATE...: the step must fail, with an annotation for each of just those.
expect_failed_gates() {
  expect "$1" --arg gates "${*:2}" '.status == "failure" and .outputs["exit-code"] == "1"
    and ([.commands[] | capture("^error: The gate `(?<name>.*)` failed").name] | join(" ")) == $gates'
}

gates_in() { sed -n 's/^The gate --\([^:]*\):.*/\1/p' | xargs; }

# check_gates_shown CLAIM ['GATE RESULT'...]: the summary and the newest comment must have just those.
check_gates_shown() {
  check "$1" test "$(gates_in <"$job/summary.md")" = "${*:2}" \
    -a "$(jq -r '.[-1].body' "$comments" | gates_in)" = "${*:2}"
}

# refused WORDS [INPUT=VALUE...]: the action must fail with those words before it runs anything.
refused() {
  action "${@:2}"
  expect "refused: $1" '.status == "failure" and .outputs["exit-code"] == "2"
    and (.commands[0] | startswith("error") and contains($words))' --arg words "$1"
  lacks run: "$work/calls" || die "a run was started"
}
