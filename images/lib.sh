# What the scripts in this folder share. They source it, and define `usage` and `smoke_test`.
# shellcheck shell=bash

# The functions that print an image's name run in command substitutions, and must stop at a failure.
shopt -s inherit_errexit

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

# version_of FOLDER ARGUMENT: prints the version of the image that is that argument's default.
version_of() {
  grep -oP "^ARG $2=[a-z]+:\K[0-9.]+" "$HERE/$1/Dockerfile" ||
    die "$1/Dockerfile has no line like: ARG $2=name:version"
}

# Makes the folder $work, and chooses $build_id, the tag of this build's temporary images. One of
# those is $untested. They all go at the exit.
start_work() {
  work=$(mktemp -d)
  build_id=$$-$RANDOM
  untested=skilltrial-untested:$build_id
  trap clean_up EXIT
}

clean_up() {
  rm -rf "$work"
  remove_images --filter "reference=skilltrial-*:$build_id" --format '{{.Repository}}:{{.Tag}}'
  remove_images --filter "label=skilltrial.stage-of=$build_id" --filter dangling=true --quiet
}

# Removes the images that `docker images` lists with these options.
remove_images() {
  docker images "$@" | xargs --no-run-if-empty docker rmi >/dev/null 2>&1 || true
}

# Writes the smallest Debian that has apt to the archive $1, set up as debian:bookworm-slim is.
pack_debian() {
  # Without the merged-usr hooks, the package that merges /usr brings all of Perl with it.
  # The hooks' "$1" is for mmdebstrap's shell, where it names the new root.
  # shellcheck disable=SC2016
  mmdebstrap --quiet --variant=apt --hook-dir=/usr/share/mmdebstrap/hooks/merged-usr \
    --aptopt='Acquire::Languages "none"' \
    --aptopt='Dir::Cache::pkgcache ""' \
    --aptopt='Dir::Cache::srcpkgcache ""' \
    --aptopt='DPkg::Post-Invoke { "rm -f /var/cache/apt/archives/*.deb"; }' \
    --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --dpkgopt='path-exclude=/usr/share/info/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --customize-hook='printf "#!/bin/sh\nexit 101\n" >"$1/usr/sbin/policy-rc.d"' \
    --customize-hook='chmod 755 "$1/usr/sbin/policy-rc.d"' \
    --customize-hook='rm -f "$1/etc/hostname" "$1/etc/resolv.conf"' \
    bookworm "$1"
}

# Sets $debian to the stand-in for the Debian image, which every other stand-in starts from.
make_debian() {
  # The tag follows the recipe, so an edit to it makes a new image.
  debian=skilltrial-stand-in-debian:$(declare -f pack_debian | sha256sum | cut -c-12)
  if docker image inspect "$debian" >/dev/null 2>&1; then
    return
  fi
  need_mmdebstrap
  say "Making a stand-in for the Debian image"
  pack_debian "$work/debian.tar"
  docker import --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
    "$work/debian.tar" "$debian" >/dev/null
}

# conda_install ROOT PREFIX PACKAGE...: installs under ROOT what will run from PREFIX in an image.
conda_install() {
  local prefix=$1$2
  micromamba create --quiet --yes --always-copy --override-channels -c conda-forge \
    --prefix "$prefix" --relocate-prefix "$2" "${@:3}" >&2
  rm -rf "${prefix:?}"/{conda-meta,etc,include,man,share,lib/cmake,lib/pkgconfig}
  # Static libraries, and the compiler's sanitizer runtimes.
  find "$prefix" -maxdepth 2 \( -name '*.a' -o -name 'lib*san.so*' \) -delete
}

# Runs `docker build`, and shows its output only if it fails.
docker_build() {
  if ! docker build --force-rm "$@" >"$work/build.log" 2>&1; then
    cat "$work/build.log" >&2
    die "docker build failed; its output is above"
  fi
}

# Prints the name of a new image made of $debian, the files under $1, and the instructions on stdin.
stand_in() {
  local context=$1.context name=skilltrial-stand-in-${1##*/}:$build_id
  mkdir "$context"
  tar -C "$1" --owner=0 --group=0 --mode=go+rX,go-w -cf "$context/files.tar" .
  printf 'FROM %s\nADD files.tar /\n%s\n' "$debian" "$(cat)" >"$context/Dockerfile"
  docker_build --network none --tag "$name" "$context"
  echo "$name"
}

# Likewise, for the base of a stage that is only copied from. That stage inherits the label, by which
# it is removed at the exit.
stage_stand_in() { stand_in "$1" <<<"LABEL skilltrial.stage-of=$build_id"; }

# build DOCKERFILE ARGUMENT=VALUE...: builds $untested with no context, on this machine's network.
build() {
  local options=() argument
  # Docker passes a proxy variable only if it is set, and keeps it out of the image's history.
  for argument in "${@:2}" {http,https,no}_proxy {HTTP,HTTPS,NO}_PROXY; do
    options+=(--build-arg "$argument")
  done
  say "Building $1"
  docker_build --network host "${options[@]}" --tag "$untested" - <"$HERE/$1"
}

# Tag last: a broken image under the tag would be taken for a finished one.
test_and_tag() {
  smoke_test "$untested" || die "the image failed its smoke test and was discarded"
  docker tag "$untested" "$tag"
  say "Built $tag in ${SECONDS}s"
}
