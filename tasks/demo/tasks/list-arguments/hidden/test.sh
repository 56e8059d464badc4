check() {
    if [ "$2" = "$3" ]; then echo "ok - $1"; else echo "not ok - $1"; fi
}

check "a space" "$(sh list.sh 'a b')" 'a b'
check "two spaces" "$(sh list.sh 'a  b')" 'a  b'
check "a star" "$(sh list.sh '*')" '*'
