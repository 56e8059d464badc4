#!/usr/bin/env bash
# Makes $WORK/skilltrial the executable, or says where build.sh is to put one.
# Its messages are Markdown, with backquotes.
# shellcheck disable=SC2016
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

# get SOURCE FILE
get() {
  if [[ $1 == *://* ]]; then
    curl --fail --silent --show-error --location --retry 3 --max-time 300 --proto =https \
      --output "$2" --url "$1"
  else
    cp -- "$1" "$2"
  fi
}

# Checks and unpacks the archive that was got from $1.
unpack() {
  local expected=${INPUT_ARCHIVE_SHA256,,} actual
  if [[ -z $expected ]]; then
    get "$1.sha256" "$WORK/checksum" || fail 'The archive has no checksum file. Set `archive-sha256`.'
    expected=$(head -c 64 "$WORK/checksum")
  fi
  actual=$(sha256sum <"$WORK/archive" | head -c 64)
  [[ $actual == "$expected" ]] || fail "The archive's checksum is not the expected one."
  tar -xzf "$WORK/archive" -C "$WORK" --strip-components=1 skilltrial/skilltrial
}

# A build is as good as another of the same source, for the same processor and C library.
plan_build() {
  local source build=$RUNNER_TEMP/skilltrial-build
  source=$(cd "$GITHUB_ACTION_PATH/../.." &&
    find . \( -path ./.git -o -path ./target -o -path ./results \) -prune -o -type f -print0 |
    LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum | head -c 32)
  ln -s "$build/skilltrial" "$WORK/skilltrial"
  set_output build "$build"
  set_output cache-key "skilltrial-$(uname -m)-$(getconf GNU_LIBC_VERSION | tr ' ' -)-$source"
}

[[ -z $INPUT_BINARY || -z $INPUT_ARCHIVE ]] || fail 'Give `binary` or `archive`, and not both.'
release=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$ACTION_REF/skilltrial-Linux-$(uname -m).tar.gz
if [[ $INPUT_BINARY ]]; then
  # A copy, since a downloaded artifact has lost its mode.
  install -m 755 -- "$INPUT_BINARY" "$WORK/skilltrial" || fail '`binary` names no file.'
elif [[ $INPUT_ARCHIVE ]]; then
  get "$INPUT_ARCHIVE" "$WORK/archive" || fail '`archive` names no file or https address that can be read.'
  unpack "$INPUT_ARCHIVE"
elif [[ $ACTION_REF =~ ^v[0-9]+\.[0-9]+\.[0-9]+ ]] && get "$release" "$WORK/archive"; then
  unpack "$release"
else
  echo "No release goes with this version of the action, so it is built from its source."
  plan_build
  exit 0
fi
skilltrial --version || fail 'The executable does not start on this runner.'
