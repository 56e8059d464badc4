#!/usr/bin/env bash
# Keeps the pull request's comment up to date. A failure to post fails nothing.
# Its message is Markdown, with backquotes.
# shellcheck disable=SC2016
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

link=${LINK:-$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID}
GITHUB_TOKEN=$INPUT_GITHUB_TOKEN compare --key="$NAME" --link="$link" >"$WORK/comment.json" || true

url=$(jq -r '.url // empty' "$WORK/comment.json")
set_output comment-url "$url"
[[ $url ]] || tell warning 'No comment was posted, and the log says why. After a 403, give the job `pull-requests: write`.'
