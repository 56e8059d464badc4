#!/usr/bin/env bash
set -euo pipefail

usage() {
  cat <<'USAGE'
Usage: leaderboard.sh RUN SITE [FLAG...]

Adds RUN to the site that the branch `leaderboard` of this checkout's origin keeps,
and pushes that. SITE, a new folder, gets the whole site. The flags go to
`skilltrial leaderboard`.

  SKILLTRIAL  The executable [default: skilltrial]
USAGE
}

readonly BRANCH=refs/heads/leaderboard

case $#:${1-} in
  *:-h | *:--help) usage && exit 0 ;;
  [01]:*) usage >&2 && exit 2 ;;
esac
run=$1
mkdir "$2"
site=$(realpath "$2")
shift 2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git_dir=$(git rev-parse --absolute-git-dir)
in_site() { GIT_INDEX_FILE=$work/index git -C "$site" --git-dir="$git_dir" --work-tree=. "$@"; }

# Only an answer that lacks the branch starts a new history. No answer is an error.
listed=$(git ls-remote origin "$BRANCH")
parent='' folders=("$run")
if [[ $listed ]]; then
  depth=()
  if [[ $(git rev-parse --is-shallow-repository) == true ]]; then depth=(--depth=1); fi
  git fetch --quiet "${depth[@]}" origin "$BRANCH"
  parent=$(git rev-parse FETCH_HEAD)
  in_site read-tree --reset -u "$parent"
fi
if [[ -d $site/runs ]]; then folders=("$site/runs" "$run"); fi

"${SKILLTRIAL:-skilltrial}" leaderboard "${folders[@]}" --out "$site" "$@"
in_site add --all --force
tree=$(in_site write-tree)
commit=$(git -c user.name=skilltrial -c user.email= commit-tree ${parent:+-p "$parent"} -m "Add a run" "$tree")
git push --quiet origin "$commit:$BRANCH"
