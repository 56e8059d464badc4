#!/bin/sh
# Gives each Rust source file the test modules that are hidden for it, in place of its own.
find .skillarena-hidden -name '*.rs.tests' | while IFS= read -r tests; do
    file=${tests#*/}
    file=${file%.tests}
    [ -f "$file" ] || continue
    awk '
        { sub(/\r$/, "") }
        skipping { skipping = $0 != "}"; next }
        held && /^mod .*[{]$/ { held = 0; skipping = 1; next }
        held { print "#[cfg(test)]"; held = 0 }
        $0 == "#[cfg(test)]" { held = 1; next }
        { print }
    ' "$file" | cat - "$tests" >"$file.new" && mv "$file.new" "$file"
done
