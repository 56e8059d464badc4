#!/usr/bin/env bash
# Writes the report as the job summary. Each step has its own MiB, so nothing else writes here.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

report --job-summary="$GITHUB_STEP_SUMMARY" ${LINK:+"--link=$LINK"}
[[ -s $GITHUB_STEP_SUMMARY ]] || tell warning 'No summary could be made. The log says why.'
