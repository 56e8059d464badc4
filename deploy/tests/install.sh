#!/usr/bin/env bash
set -euo pipefail
archive=${2:+$(realpath -m "$2")}
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

usage() {
  cat <<'USAGE'
Usage: install.sh [--archive FILE | --cargo]

Installs skilltrial outside the checkout, and with an empty home runs the demo and a
built-in task in Docker. With no flag, it installs from an archive of SKILLTRIAL.

  --archive FILE  From this archive. skilltrial then builds the sandbox image itself
  --cargo         By `cargo install --git` of this checkout's last commit: a release build
  SKILLTRIAL      The binary to pack [default: target/release/skilltrial]

Needs Docker, jq, and without --archive, what images/build-offline.sh needs.
USAGE
}

install_archive() {
  local file
  (cd "$(dirname "$1")" && check "the archive matches its checksum" sha256sum --check --quiet "$1.sha256")
  tar -xzf "$1" -C "$work"
  for file in LICENSE README.md INSTALL.md docs/guides/running.md completions/{skilltrial.{bash,fish},_skilltrial}; do
    [[ -s $work/skilltrial/$file ]] || die "the archive lacks $file"
  done
  install -D "$work/skilltrial/skilltrial" "$work/bin/skilltrial"
  rm -r "$work/skilltrial"
}

# Runs the installed binary as a new user would, with none of this machine's variables.
installed() {
  env -i -C "$work/project" HOME="$work/home" PATH="$work/bin:/usr/bin:/bin" \
    ${DOCKER_HOST:+"DOCKER_HOST=$DOCKER_HOST"} timeout 900 skilltrial "$@"
}

case $#:${1-} in
  *:-h | *:--help) usage && exit 0 ;;
  0: | 1:--cargo | 2:--archive) ;;
  *) die "unknown arguments; see --help" ;;
esac
need docker jq
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{home,project/tidy}
[[ $archive ]] || images/build-offline.sh

if [[ ${1-} == --cargo ]]; then
  source=file://$PWD
  (cd "$work" && cargo install --git "$source" skilltrial --locked --root "$work")
else
  archive=${archive:-$(deploy/release/archive.sh "$work/dist" "$SKILLTRIAL")}
  install_archive "$archive"
fi

cargo metadata --no-deps --format-version 1 --locked >"$work/metadata.json"
check "the README's \`cargo run\` has one program to choose" holds \
  '.workspace_default_members | length == 1 and (first | test("/cli#"))' "$work/metadata.json"

installed demo --sandbox docker --out demo
check "the demo's skill helps, and is marked as scripted" holds \
  '.scripted and .skills[1].verdict == "helps"' "$work/project/demo/summary.json"
check "the demo has a page" test -s "$work/project/demo/index.html"

echo "Keep changes small." >"$work/project/tidy/CLAUDE.md"
installed ./tidy --agent oracle --tasks wiki-move-page --trials 1 --out task
check "a built-in task's solution passes its hidden tests" holds -s \
  'length == 2 and all(.status == "passed" and .testsPassed > 0)' "$work/project/task/results.jsonl"
check "it ran in Docker" holds '.sandbox == "docker"' "$work/project/task/meta.json"
say "The install passed in ${SECONDS}s"
