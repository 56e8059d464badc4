#!/bin/sh
# Runs the test command $1, and has each runner that it calls report every test by name.

# Every pytest writes its report to one pipe, so that none replaces another's. pytest itself expands
# the variable in that path, and it is set only for a session that a test starts.
# shellcheck disable=SC2016
pipe=$SKILLTRIAL_REPORTS/'session-${PYTEST_CURRENT_TEST}'
report=$SKILLTRIAL_REPORTS/skilltrial-pytest.xml
if command -v sed >/dev/null && mkfifo "$pipe" 2>/dev/null; then
    exec 9<>"$pipe"
    sed '/^skilltrial: the end$/q' <&9 >"$report" &
    report=$pipe
fi

# pytest and Node read the quotes in their variables.
export PYTEST_ADDOPTS="$PYTEST_ADDOPTS -p no:cacheprovider --junitxml='$report'"
export GOFLAGS="$GOFLAGS -v"
export NODE_OPTIONS="$NODE_OPTIONS --require \"$SKILLTRIAL_REPORTS/reporter.cjs\""
/bin/sh -c "$1" 9>&-
status=$?

if [ "$report" = "$pipe" ]; then
    printf '\nskilltrial: the end\n' >&9
    wait
fi
exit "$status"
