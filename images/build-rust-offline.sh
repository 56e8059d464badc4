#!/usr/bin/env bash
# Builds sandbox-rust/Dockerfile where no container registry is reachable, on a stand-in for the
# Rust image that has Rust from conda-forge.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

usage() {
  cat <<'USAGE'
Usage: build-rust-offline.sh [TAG]

Builds sandbox-rust/Dockerfile without a container registry. TAG defaults to the
one skilltrial looks for: "skilltrial-sandbox-rust:" and the first 12 hex digits
of the SHA-256 of that file. Does nothing if TAG exists already.

Needs docker, mmdebstrap and micromamba, and root or user namespaces.
USAGE
}

# Prints the name of a stand-in for the Rust image.
rust_stand_in() {
  local root=$work/rust version target toolchain program
  local bin=$root/usr/local/cargo/bin
  version=$(version_of sandbox-rust RUST_IMAGE)
  target=$(uname -m)-unknown-linux-gnu
  toolchain=/usr/local/rustup/toolchains/$version-$target
  # Without the dependencies, since the C compiler is Debian's.
  conda_install "$root" "$toolchain" --no-deps "rust=$version" "rust-std-$target=$version"

  mkdir -p "$bin"
  for program in "$root$toolchain"/bin/*; do
    ln -s "${program#"$root"}" "$bin/"
  done
  # conda-forge's toolchain comes with both components that the Dockerfile asks for.
  cat >"$bin/rustup" <<'RUSTUP'
#!/bin/sh
[ "$*" != 'component add clippy rustfmt' ] || exit 0
echo 'error: this image was built without rustup, and its one toolchain cannot be changed' >&2
exit 1
RUSTUP
  chmod +x "$bin/rustup"

  stand_in "$root" <<'DOCKERFILE'
ENV RUSTUP_HOME=/usr/local/rustup CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH
RUN chmod a+w "$CARGO_HOME" "$CARGO_HOME/bin"
DOCKERFILE
}

# Runs each tool in image $1 as an agent would.
smoke_test() {
  docker run --rm --interactive --network none --user 1000:1000 "$1" bash -eu >&2 <<'SMOKE'
test -z "$(find /usr/local -writable)"
cd "$(mktemp -d)"
cargo init --quiet --lib --name smoke
cargo test --quiet
cargo clippy --quiet
cargo fmt --check
test -d "$HOME/.cargo"
cargo --version
SMOKE
}

choose_tag sandbox-rust "$@"
need_micromamba
start_work
make_debian

say "Making a stand-in for the Rust image"
rust=$(rust_stand_in)
build sandbox-rust/Dockerfile "RUST_IMAGE=$rust"

test_and_tag
