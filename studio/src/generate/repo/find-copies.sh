#!/bin/sh
# For each line of `list`, prints a failed test if some file outside the workspace has that name and
# enough of those marks.
cd .skillarena-hidden || exit
find / -xdev \( -path /workspace -o -path /proc \) -prune -o -type f -print >files 2>/dev/null
# A set-up that builds the project leaves it in archives.
grep -E '^/opt/skilltrial-setup/.*[.](crate|tar[.]gz|tgz|whl|zip)$' files | while IFS= read -r archive; do
    mkdir -p ".$archive"
    tar -xf "$archive" -C ".$archive" || python3 -m zipfile -e "$archive" ".$archive"
done 2>/dev/null
find ./opt -type f >>files 2>/dev/null
echo "ok - searched"
while read -r number needed name; do
    grep -F "/$name" files | tr '\n' '\0' | xargs -0 grep -lsFf "marks/$number" /dev/null |
        while IFS= read -r file; do
            found=$(grep -oFf "marks/$number" "$file" | sort -u | wc -l)
            [ "$found" -lt "$needed" ] || echo "not ok - $number ${file#.}"
        done
done <list
