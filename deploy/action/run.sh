#!/usr/bin/env bash
# Runs the trials. It succeeds however they end, and finish.sh gives the exit code.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

# How long a run that was told to stop may take to finish its grading.
readonly GRACE=3m

# A key in a pull request's .env would choose who is asked and who pays. collect.sh puts it back.
if [[ -f .env ]]; then mv .env "$WORK/dotenv"; fi

mapfile -d '' arguments <"$WORK/arguments"
set_exit_code 3
timeout --foreground --preserve-status --kill-after="$GRACE" "${INPUT_TIME_LIMIT}m" \
  "$WORK/skilltrial" run "${arguments[@]}" &
run=$!

# The runner signals this script alone. Its second signal makes skilltrial exit at once.
trap 'kill -TERM "$run" 2>/dev/null || true' INT TERM
until
  code=0
  wait "$run" || code=$?
  ! kill -0 "$run" 2>/dev/null
do :; done

# The run has no gates, so 1 can only be a failure of its own.
if ((code == 0 || code == 2)); then set_exit_code "$code"; fi
