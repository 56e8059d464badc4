n=0
for entry in $(ls $1); do n=$((n + 1)); done
echo $n
