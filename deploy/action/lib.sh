# What the action's steps share. They pass files to each other in the folder $WORK:
#
#   arguments      The words of `skilltrial run`, each ended by a NUL
#   gates          The flags of the gates that the inputs ask for, one a line
#   head/, base/   The skill's two versions, if it has them
#   skilltrial     The executable
#   run/           The run folder
#   results/       Its publishable copy
#   comment-flags  The arms and gates for `skilltrial comment`, one a line
#   report-flags   The gates for `skilltrial report`, likewise
#   failed-gates   The names of the gates that failed, likewise
#   exit-code      What the action would exit with if it ended now
#
# shellcheck shell=bash

random_hex() { od -An -N"$1" -tx1 /dev/urandom | tr -d ' \n'; }

# The runner obeys lines such as `::add-mask::`, and skills and agents write some of this log. So it
# is told to obey none until it sees a word that they can't know. One stream keeps the order.
exec 2>&1
RESUME_WORD=$(random_hex 16)
readonly RESUME_WORD
stop_commands() { printf '::stop-commands::%s\n' "$RESUME_WORD"; }
resume_commands() { printf '\n::%s::\n' "$RESUME_WORD"; }
stop_commands
trap resume_commands EXIT

# A workflow may have set these for the whole job. comment.sh takes its token from an input.
unset GITHUB_TOKEN GH_TOKEN

# tell LEVEL MESSAGE: as an annotation and in the job summary. That is Markdown, so a message must
# quote no input.
tell() {
  resume_commands
  printf '::%s title=skilltrial::%s\n' "$1" "$2"
  stop_commands
  printf '**skilltrial:** %s\n\n' "$2" >>"$GITHUB_STEP_SUMMARY"
}

fail() {
  tell error "$1"
  exit 2
}

# set_output NAME VALUE
set_output() { printf '%s=%s\n' "$1" "${2//[$'\r\n']/ }" >>"$GITHUB_OUTPUT"; }

set_exit_code() { echo "$1" >"$WORK/exit-code"; }

exit_code() { cat "$WORK/exit-code"; }

# Runs away from the checkout, so that no skilltrial.toml or .env is read.
skilltrial() { (cd "$WORK" && exec ./skilltrial "$@"); }

# compare FLAG...: `skilltrial comment` as JSON, on the arms and gates that collect.sh chose.
compare() {
  local flags
  mapfile -t flags <"$WORK/comment-flags"
  skilltrial comment results "${flags[@]}" --json "$@"
}

# report FLAG...: rewrites the reports among the results. Its exit code is known from elsewhere.
report() {
  local flags
  mapfile -t flags <"$WORK/report-flags"
  skilltrial report results "${flags[@]}" "$@" >/dev/null || true
}
