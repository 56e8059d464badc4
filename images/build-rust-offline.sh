#!/usr/bin/env bash
# Builds an equivalent of sandbox-rust/Dockerfile where no container registry is
# reachable: Rust from conda-forge, over the image that build-offline.sh makes.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Keep in step with sandbox-rust/Dockerfile.
readonly RUST_VERSION=1.95
readonly RUST_PREFIX=/opt/rust

usage() {
  cat <<'USAGE'
Usage: build-rust-offline.sh [TAG]

Builds the Rust sandbox image without a container registry. TAG defaults to the
one skilltrial looks for: "skilltrial-sandbox-rust:" and the first 12 hex digits
of the SHA-256 of sandbox-rust/Dockerfile. Does nothing if TAG exists already.

Needs docker and micromamba. If the default sandbox image is missing, it first
runs build-offline.sh, which needs more.
USAGE
}

# Writes $1/context/rust.tar, which unpacks at the image's root. The C compiler is Debian's.
pack_rust() {
  local prefix=$1/root$RUST_PREFIX
  micromamba create --quiet --yes --always-copy --no-deps --override-channels -c conda-forge \
    --prefix "$prefix" --relocate-prefix "$RUST_PREFIX" \
    "rust=$RUST_VERSION" "rust-std-$(uname -m)-unknown-linux-gnu=$RUST_VERSION" >&2
  rm -rf "${prefix:?}"/{conda-meta,etc,share}
  tar -C "$1/root" --owner=0 --group=0 --mode=go+rX,go-w -cf "$1/context/rust.tar" "${RUST_PREFIX#/}"
}

# Prints a Dockerfile that adds rust.tar to image $1.
dockerfile() {
  printf 'FROM %s\nADD rust.tar /\nRUN ln -s %s/bin/* /usr/local/bin/\n' "$1" "$RUST_PREFIX"
}

# Runs each tool in image $1 as an agent would.
smoke_test() {
  docker run --rm --interactive --network none --user 1000:1000 "$1" bash -eu >&2 <<'SMOKE'
cd "$(mktemp -d)"
cargo init --quiet --lib --name smoke
cargo test --quiet
cargo --version
SMOKE
}

choose_tag sandbox-rust "$@"
need_micromamba

base=$(tag_of sandbox)
docker image inspect "$base" >/dev/null 2>&1 || "$HERE/build-offline.sh"

start_work
say "Installing Rust from conda-forge"
mkdir "$work/context"
pack_rust "$work"
dockerfile "$base" >"$work/context/Dockerfile"
untested=$(docker build --quiet --force-rm --network none "$work/context")

test_and_tag
untested=
