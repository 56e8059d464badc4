#!/usr/bin/env bash
# Builds service/Dockerfile, and then service/claude.Dockerfile, where no container registry is
# reachable. The given executables stand in for the stages that would compile or download them.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

usage() {
  cat <<'USAGE'
Usage: build-service-offline.sh [--claude PATH] BINARY TAG

Builds service/Dockerfile as TAG without a container registry. Nothing is
compiled: the image gets BINARY, a skilltrial that runs on Debian 12. --claude
goes on to build service/claude.Dockerfile with that Claude Code executable.

The image has a shell and the core tools, so it can also serve as a sandbox for
shell tasks.

Needs docker, mmdebstrap, and root or user namespaces.
USAGE
}

# finished_stage PROGRAM FILE PATH: prints the name of a stand-in for the base of a stage in which
# PROGRAM writes PATH. It has FILE there already, and its PROGRAM does nothing.
finished_stage() {
  local root=$work/$1
  install -D -m 755 "$2" "$root$3"
  mkdir -p "$root/usr/local/bin"
  ln -s /bin/true "$root/usr/local/bin/$1"
  stage_stand_in "$root"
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
make_debian

rust=$(finished_stage cargo "$binary" /src/target/release/skilltrial)
build service/Dockerfile "RUST_IMAGE=$rust" "DEBIAN_IMAGE=$debian"
if [[ $claude ]]; then
  python=$(finished_stage pip "$claude" /sdk/claude_agent_sdk/_bundled/claude)
  build service/claude.Dockerfile "SERVICE_IMAGE=$untested" "PYTHON_IMAGE=$python"
fi

test_and_tag
