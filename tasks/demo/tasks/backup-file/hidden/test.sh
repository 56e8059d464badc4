check() {
    if [ "$2" = "$3" ]; then echo "ok - $1"; else echo "not ok - $1"; fi
}

echo text >"$TMPDIR/my notes.txt"
sh backup.sh "$TMPDIR/my notes.txt"
check "a name with a space" "$(cat "$TMPDIR/my notes.txt.bak")" text
