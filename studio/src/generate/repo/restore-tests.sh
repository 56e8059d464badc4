#!/bin/sh
# Turns off the tests inside Rust source files, which the agent could edit, and adds the hidden
# ones. The agent's modules stay, since other code may use them and a script can't parse Rust.
marker='// The graded tests follow.'
find . \( -name '.?*' -o -name target -o -name tests -o -name test \) -prune -o -type f -name '*.rs' \
    ! -name '*_test.rs' ! -name '*_tests.rs' ! -name 'test_*.rs' ! -name test.rs ! -name tests.rs \
    -exec sed -i -E -e "\\|^$marker|,\$d" \
    -e 's/^([[:space:]]*)#\[([a-z_]+::)*test(\([^]]*\))?\]/\1#[allow(dead_code)]/' {} +
find .skillarena-hidden -name '*.rs.tests' | while IFS= read -r tests; do
    file=${tests#*/}
    file=${file%.tests}
    [ ! -f "$file" ] || printf '\n%s\n' "$marker" | cat - "$tests" >>"$file"
done
