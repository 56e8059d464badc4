check() {
    if [ "$2" = "$3" ]; then echo "ok - $1"; else echo "not ok - $1"; fi
}

mkdir "$TMPDIR/full" "$TMPDIR/empty"
touch "$TMPDIR/full/my notes.txt" "$TMPDIR/full/b"
check "a name with a space" "$(sh count.sh "$TMPDIR/full")" 2
check "an empty folder" "$(sh count.sh "$TMPDIR/empty")" 0
