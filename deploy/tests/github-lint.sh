#!/usr/bin/env bash
# The $names in single quotes are jq's or GitHub's.
# shellcheck disable=SC2016
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source-path=SCRIPTDIR source=github/tools.sh
source deploy/tests/github/tools.sh

usage() {
  cat <<'USAGE'
Usage: github-lint.sh

Checks the workflows, the action and its examples with actionlint. Then the real
Claude Code validates, installs and loads the plugin, in containers with no network.

  SKILLTRIAL              The binary to test [default: target/release/skilltrial]
  SKILLTRIAL_TEST_CLAUDE  Claude Code's executable [default: installed by pip]

Needs Docker, git, jq, pip, micromamba, and what images/build-offline.sh needs.
It installs its tools in ${XDG_CACHE_HOME:-~/.cache}/skilltrial-ci.
USAGE
}

# A repository in which actionlint can see the inputs of every action: it knows ours only by its
# path, and others only by their major versions.
stage_workflows() {
  git init --quiet "$work/repository"
  mkdir -p "$workflows" "$work/repository/deploy"
  cp -R deploy/action "$work/repository/deploy"
  cp .github/workflows/*.yml deploy/action/examples/*.yml "$workflows"
  sed -i -E 's|OWNER/skilltrial/deploy/action@.*|./deploy/action|; s|@[0-9a-f]{40} # (v[0-9]+).*|@\1|' \
    "$workflows"/*.yml "$work/repository/deploy/action/action.yml"
  python3 deploy/tests/github/as_workflow.py "$work/repository/deploy/action/action.yml" >"$workflows/action.yml"
}

lint() { (cd "$work/repository" && actionlint); }

lint_finds_a_wrong_input() {
  sed 's/max-run-usd:/max-usd:/' "$workflows/pull-request.yml" >"$workflows/wrong.yml"
  [[ $(lint) == *'input "max-usd" is not defined'* ]] && rm "$workflows/wrong.yml"
}

no_script_has_an_expression() {
  python3 -c 'import json, sys, yaml
json.dump([yaml.safe_load(open(name))["jobs"] for name in sys.argv[1:]], sys.stdout)' "$workflows"/*.yml |
    holds '[.. | .run? | strings] | length > 10 and all(contains("${{") | not)'
}

manual_has_every_input_and_output() {
  local name
  for name in $(jq -r '.on.workflow_call.inputs + .jobs.action.outputs | keys[]' "$workflows/action.yml"); do
    grep -q "^|[^|]*\`$name\`" docs/guides/github.md || die "docs/guides/github.md has no row for $name"
  done
}

# in_claude SCRIPT: in a container that has the marketplace at /marketplace.
in_claude() {
  docker run --rm --network none --env ANTHROPIC_API_KEY=dummy --env HOME=/tmp --user "$(id -u)" \
    --volume "$(realpath "$SKILLTRIAL_TEST_CLAUDE"):/usr/local/bin/claude:ro" \
    --volume "$PWD/.claude-plugin:/marketplace/.claude-plugin:ro" --volume "$PWD/plugin:/marketplace/plugin:ro" \
    "skilltrial-sandbox:$(sha256sum <images/sandbox/Dockerfile | head -c 12)" timeout 120 sh -ec "$1"
}

# Whether `skilltrial COMMAND --help` has each flag of each command line in these files.
flags_exist() {
  local command words flag
  while read -r _ command words; do
    "$SKILLTRIAL" "$command" --help >"$work/help" || return
    [[ $(<"$work/help") == *"skilltrial $command"* ]] || die "there is no command $command"
    for flag in $words; do
      [[ $flag != --* ]] || grep -qE -- "$flag( |$)" "$work/help" || die "$command has no $flag"
    done
  done < <(grep -ohP '(^ *|`)\Kskilltrial [a-z-]+\b[^`#]*' "$@" | grep -v '^skilltrial --')
}

case ${1-} in
  -h | --help) usage && exit 0 ;;
  ?*) die "it takes no arguments; see --help" ;;
esac
need docker git jq python3 "$SKILLTRIAL"
install_yaml
install_actionlint
install_claude
images/build-offline.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
workflows=$work/repository/.github/workflows

stage_workflows
check "actionlint accepts the workflows, the examples and the action" lint
check "it refuses an input that the action lacks" lint_finds_a_wrong_input
check "no expression is spliced into a script" no_script_has_an_expression
check "the manual has every input and output" manual_has_every_input_and_output
check "the instructions for agents name only real commands and flags" \
  flags_exist INSTALL.md plugin/studies.md plugin/skills/*/SKILL.md

version=$("$SKILLTRIAL" --version)
check "the plugin has the binary's version" holds --arg version "${version##* }" \
  '.version == $version' plugin/.claude-plugin/plugin.json
check "Claude Code validates the marketplace and the plugin, and installs it" in_claude '
  claude plugin validate --strict /marketplace
  claude plugin validate --strict /marketplace/plugin
  claude plugin marketplace add /marketplace
  claude plugin install skilltrial@skilltrial'
# Its skills call skilltrial, which is on a user's machine and not in the sandbox.
check "the plugin loads" env SKILLTRIAL_CACHE="$work/cache" \
  "$SKILLTRIAL" rehearse ./plugin --agent-bin "$SKILLTRIAL_TEST_CLAUDE" \
  --allow-broken ablate,battle,diagnose,measure,scenarios
say "The lint passed in ${SECONDS}s"
