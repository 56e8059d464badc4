#!/usr/bin/env bash
# Builds an equivalent of service/Dockerfile, and of service/claude.Dockerfile, where no container
# registry is reachable.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

usage() {
  cat <<'USAGE'
Usage: build-service-offline.sh [--claude PATH] BINARY TAG

Builds the service image TAG around BINARY, a skilltrial that runs on Debian 12,
without a container registry. --claude adds that Claude Code executable.

The Debian layer is kept as the image skilltrial-service-base, and making it
needs mmdebstrap, and root or user namespaces. It has a shell and the core
tools, so TAG can also serve as a sandbox for shell tasks.
USAGE
}

# Writes Debian's essential packages to the archive $1, less what only people and installers use.
pack_rootfs() {
  # The hooks' "$1" is for mmdebstrap's shell, where it names the new root.
  # shellcheck disable=SC2016
  mmdebstrap --quiet --variant=essential --include=ca-certificates \
    --customize-hook='echo "skilltrial:x:1000:" >>"$1/etc/group"' \
    --customize-hook='echo "skilltrial:x:1000:1000::/var/lib/skilltrial:/bin/sh" >>"$1/etc/passwd"' \
    --customize-hook='chroot "$1" install -d -o 1000 -g 1000 /var/lib/skilltrial' \
    --customize-hook='find "$1/usr/share/doc" ! -type d ! -name copyright -delete' \
    --customize-hook='cd "$1" && rm -rf etc/hostname etc/resolv.conf usr/bin/perl* \
      usr/lib/*/gconv usr/lib/*/perl* usr/lib/*/libperl* var/cache/debconf var/lib/dpkg/info \
      usr/share/info usr/share/locale usr/share/man usr/share/perl* usr/share/zoneinfo' \
    bookworm "$1"
}

# Runs what the services and a sandbox use of image $1.
smoke_test() {
  docker run --rm --interactive --network none --entrypoint bash "$1" -eu >&2 <<'SMOKE'
test "$(id -u)" = 1000
test -w /var/lib/skilltrial
test -s /etc/ssl/certs/ca-certificates.crt
setsid echo one | sed s/one/two/ | grep -q two
skilltrial --version
if [[ -e /usr/local/bin/claude ]]; then claude --version; fi
SMOKE
}

claude='' operands=()
while (($#)); do
  case $1 in
    -h | --help) usage && exit 0 ;;
    --claude)
      claude=${2-}
      [[ -f $claude ]] || die "--claude needs the path of Claude Code's executable"
      shift
      ;;
    -*) die "unknown option $1; see --help" ;;
    *) operands+=("$1") ;;
  esac
  shift
done
((${#operands[@]} == 2)) || die "expected a binary and a tag; see --help"
binary=${operands[0]} tag=${operands[1]}
[[ -f $binary ]] || die "$binary is not a file; build it with: cargo build --release"
need_docker

start_work
untested=skilltrial-service-untested:$$

# The tag follows the recipe, so an edit to it makes a new base.
base=skilltrial-service-base:$(declare -f pack_rootfs | sha256sum | cut -c-12)
if ! docker image inspect "$base" >/dev/null 2>&1; then
  need_mmdebstrap
  say "Installing Debian"
  pack_rootfs "$work/rootfs.tar"
  docker import "$work/rootfs.tar" "$base" >/dev/null
fi

mkdir "$work/context"
install -m 755 "$binary" "$work/context/skilltrial"
[[ -z $claude ]] || install -m 755 "$claude" "$work/context/claude"
# Claude Code comes first, so that its layer outlives a change to the binary.
cat >"$work/context/Dockerfile" <<DOCKERFILE
FROM $base
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 1000:1000
ENTRYPOINT ["skilltrial"]
${claude:+COPY claude /usr/local/bin/claude}
COPY skilltrial /usr/local/bin/skilltrial
DOCKERFILE
docker build --quiet --force-rm --tag "$untested" "$work/context" >/dev/null

test_and_tag
