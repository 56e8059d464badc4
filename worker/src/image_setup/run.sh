#!/bin/sh
# Runs the set-up in the folder $1, and notes its variables before and after.
exec 2>&1
folder=$1
umask 022
mkdir -m 1777 "$folder/tmp"
export TMPDIR="$folder/tmp" npm_config_cache="$folder/npm"

if [ -s "$folder/own.crt" ]; then
    bundle=$folder/all.crt
    cat /etc/ssl/certs/ca-certificates.crt "$folder/own.crt" >"$bundle" 2>/dev/null
    for name in $2; do
        export "$name=$bundle"
    done
    echo "Acquire::https::CaInfo \"$bundle\";" >"$folder/apt.conf"
    export APT_CONFIG="$folder/apt.conf"
fi
[ "${GOPROXY-}" != off ] || unset GOPROXY

# Images come without apt's lists, and people forget to fetch them.
if grep -Eq 'apt(-get)? .*install' "$folder/script" && ! grep -Eq 'apt(-get)? .*update' "$folder/script"; then
    apt-get update -qq
fi

# The variables are noted on exit, unless the script has set a trap of its own.
# shellcheck disable=SC2016
exec "$(command -v bash || echo sh)" -ec '
    env -0 >"$0/before"
    trap "env -0 >\"$0/after\"" EXIT
    . "$0/script"
    env -0 >"$0/after"' "$folder"
