#!/bin/sh
# Moves the paths after $1 out of the working folder and into $1, where trials' links lead.
set -eu
kept=$1
shift
for path; do
    # A link to anything else in the workspace must still lead there.
    find "./$path" -type l | while IFS= read -r link; do
        target=$(readlink -f "$link") || continue
        case $target in
            "$PWD/$path"/*) ;;
            "$PWD"/*) ln -sfn "$target" "$link" ;;
        esac
    done
done
for path; do
    mkdir -p "$(dirname "$kept/$path")"
    mv "./$path" "$kept/$path"
    [ ! -L "$kept/$path" ] || continue
    chmod -R go+rX "$kept/$path"
    if [ -f "$kept/$path/CACHEDIR.TAG" ] && [ ! -f "$kept/$path/pyvenv.cfg" ]; then
        # Build output has to be written again.
        chown -Rh 1000:1000 "$kept/$path"
    elif [ -d "$kept/$path" ]; then
        # Tools may add their caches beside the packages, and change none of those.
        chmod 1777 "$kept/$path"
    fi
done
