# What the scripts in this folder share. They source it, and define `usage` and `smoke_test`.
# shellcheck shell=bash

HERE=$(dirname "${BASH_SOURCE[0]}")
readonly HERE

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

need() {
  command -v "$1" >/dev/null || die "$1 is not on PATH; $2"
}

need_docker() {
  need docker "install Docker Engine (on Debian: apt-get install docker.io)"
  docker info >/dev/null 2>&1 ||
    die "cannot reach the Docker daemon; start it, or run as a user who may use it"
}

need_micromamba() {
  need micromamba "install it from the Mamba project's releases, or with: conda install -c conda-forge micromamba"
}

need_mmdebstrap() { need mmdebstrap "install it with: apt-get install mmdebstrap"; }

# Prints the tag of the image that folder $1 describes.
tag_of() {
  local sum
  sum=$(sha256sum <"$HERE/$1/Dockerfile") || return
  printf 'skilltrial-%s:%s\n' "$1" "${sum:0:12}"
}

# choose_tag FOLDER [TAG]: sets $tag, or exits if there is nothing to build.
choose_tag() {
  case ${2-} in
    -h | --help) usage && exit 0 ;;
    -*) die "unknown option $2; see --help" ;;
  esac
  (($# <= 2)) || die "expected at most one argument, the tag; see --help"
  need_docker
  need sha256sum "install GNU coreutils"

  tag=${2:-$(tag_of "$1")}
  if docker image inspect "$tag" >/dev/null 2>&1; then
    say "$tag exists already; to rebuild it, first run: docker rmi $tag"
    exit 0
  fi
}

# Makes the folder $work. That goes at the exit, and so does any image that $untested names.
start_work() {
  work=$(mktemp -d) untested=
  trap 'rm -rf "$work"; [[ -z $untested ]] || docker rmi "$untested" >/dev/null 2>&1 || true' EXIT
}

# Tag last: a broken image under the tag would be taken for a finished one.
test_and_tag() {
  smoke_test "$untested" || die "the image failed its smoke test and was discarded"
  docker tag "$untested" "$tag"
  say "Built $tag in ${SECONDS}s"
}
