check() {
    if [ "$2" = "$3" ]; then echo "ok - $1"; else echo "not ok - $1"; fi
}

check "indentation" "$(printf '  a\n' | sh quote.sh)" '>   a'
check "a backslash" "$(printf 'a\\b\n' | sh quote.sh)" '> a\b'
check "no final newline" "$(printf 'a' | sh quote.sh)" '> a'
