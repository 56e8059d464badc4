#!/usr/bin/env bash
# It also runs on macOS, with Bash 3 and BSD tar.
set -euo pipefail

usage() {
  cat <<'USAGE'
Usage: archive.sh FOLDER [BINARY]

Writes skilltrial-SYSTEM-MACHINE.tar.gz, named as `uname` names this machine, and
its .sha256 file into FOLDER, and prints the archive's path. It holds the
executable, the licence, the manual and completions.

Without BINARY, it makes a release build.
USAGE
}

case $#:${1-} in
  *:-h | *:--help) usage && exit 0 ;;
  [12]:[!-]*) ;;
  *) usage >&2 && exit 2 ;;
esac

root=$(cd "$(dirname "$0")/../.." && pwd)
binary=${2-}
if [[ -z $binary ]]; then
  (cd "$root" && cargo build --release --locked --package skilltrial --target-dir target)
  binary=$root/target/release/skilltrial
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage=$work/skilltrial
mkdir -p "$stage/completions" "$1"
out=$(cd "$1" && pwd)
install -m 755 "$binary" "$stage/skilltrial"
cp -R "$root"/{LICENSE,README.md,INSTALL.md,docs} "$stage"
"$stage/skilltrial" completions bash >"$stage/completions/skilltrial.bash"
"$stage/skilltrial" completions zsh >"$stage/completions/_skilltrial"
"$stage/skilltrial" completions fish >"$stage/completions/skilltrial.fish"

name=skilltrial-$(uname -s)-$(uname -m).tar.gz
if [[ $(uname -s) == Darwin ]]; then
  COPYFILE_DISABLE=1 tar -czf "$out/$name" --uid 0 --gid 0 --no-xattrs -C "$work" skilltrial
  (cd "$out" && shasum -a 256 "$name" >"$name.sha256")
else
  tar -czf "$out/$name" --owner=0 --group=0 --sort=name -C "$work" skilltrial
  (cd "$out" && sha256sum "$name" >"$name.sha256")
fi
echo "$out/$name"
