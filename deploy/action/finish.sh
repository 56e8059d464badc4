#!/usr/bin/env bash
# Passes or fails the step, once the results are safe.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

code=$(exit_code)
set_output exit-code "$code"
case $code in
  0) ;;
  1) tell error 'A skill hurts.' ;;
  2) tell error 'It could not start, and this job spent nothing. The log says why.' ;;
  *) tell error 'The run is incomplete or invalid, so it has no verdict.' ;;
esac
exit "$code"
