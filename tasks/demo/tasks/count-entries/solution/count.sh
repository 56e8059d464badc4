n=0
for entry in "$1"/*; do [ -e "$entry" ] && n=$((n + 1)); done
echo $n
