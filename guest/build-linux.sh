#!/bin/sh
# Compiles the guest on Linux, for this processor. A build for macOS takes the result from the
# variable SKILLTRIAL_GUEST.
set -eu

if [ $# -ne 1 ] || [ "$(uname -s)" != Linux ]; then
    echo "usage, on Linux: $0 OUTPUT" >&2
    exit 2
fi
mkdir -p -- "$(dirname -- "$1")"
output=$(realpath -- "$1")
cd -- "$(dirname -- "$0")"
exec rustc @rustc.args -o "$output"
