#!/usr/bin/env bash
# Passes or fails the step, once the results are safe.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

# A gate's own message has the names of arms and tasks, so it is not quoted here.
tell_failed_gates() {
  local gate
  while read -r gate; do
    tell error "The gate \`$gate\` failed. The job summary says why."
  done <"$WORK/failed-gates"
}

code=$(exit_code)
set_output exit-code "$code"
case $code in
  0) ;;
  1) tell_failed_gates ;;
  2) tell error 'It could not start, and this job spent nothing. The log says why.' ;;
  *) tell error 'The run is incomplete or invalid, so it has no verdict.' ;;
esac
exit "$code"
