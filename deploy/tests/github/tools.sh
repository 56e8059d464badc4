# The tools that action.sh and github-lint.sh install for themselves.
# shellcheck shell=bash

readonly TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/skilltrial-ci

# Lets python3 import yaml.
install_yaml() {
  local folder=$TOOLS/pyyaml-6.0.3
  [[ -d $folder/yaml ]] || python3 -m pip install --quiet --no-deps --target "$folder" pyyaml==6.0.3 >&2
  export PYTHONPATH=$folder
}

install_actionlint() {
  local folder=$TOOLS/actionlint-1.7.12
  if [[ ! -e $folder/.ready ]]; then
    need micromamba
    rm -rf "$folder"
    micromamba create --quiet --yes --override-channels -c conda-forge --prefix "$folder" \
      actionlint=1.7.12 shellcheck=0.11.0 >&2
    touch "$folder/.ready"
  fi
  PATH=$folder/bin:$PATH
}

# Sets SKILLTRIAL_TEST_CLAUDE, unless it is set, to the release that .ci/run names.
install_claude() {
  local version folder
  [[ -z ${SKILLTRIAL_TEST_CLAUDE-} ]] || return 0
  version=$(grep -oP '^readonly CLAUDE_SDK_VERSION=\K[0-9.]+' .ci/run)
  folder=$TOOLS/claude-agent-sdk-$version
  [[ -d $folder ]] ||
    python3 -m pip install --quiet --no-deps --target "$folder" "claude-agent-sdk==$version" >&2
  SKILLTRIAL_TEST_CLAUDE=$folder/claude_agent_sdk/_bundled/claude
}
