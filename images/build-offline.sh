#!/usr/bin/env bash
# Builds an equivalent of sandbox/Dockerfile where no container registry is
# reachable: Debian through mmdebstrap, and Node from conda-forge, because
# Debian's is too old. uv comes from PyPI.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

readonly SUITE=bookworm
# Keep in step with sandbox/Dockerfile.
readonly PACKAGES=(
  bash ca-certificates curl gcc git jq libc6-dev make procps
  python-is-python3 python3 python3-pip python3-pytest python3-venv ripgrep
)
readonly UV_SPEC='uv==0.14.0'
readonly NODE_SPEC='nodejs=22'
readonly NODE_PREFIX=/opt/node
# Node's prefix comes last, so that the other programs in it never shadow Debian's.
readonly IMAGE_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:$NODE_PREFIX/bin

usage() {
  cat <<'USAGE'
Usage: build-offline.sh [TAG]

Builds the default sandbox image without a container registry. TAG defaults to
the one skilltrial looks for: "skilltrial-sandbox:" and the first 12 hex digits
of the SHA-256 of sandbox/Dockerfile. Does nothing if TAG exists already.

Needs docker, mmdebstrap, micromamba and pip, and root or user namespaces.
USAGE
}

# Writes $1/node.tar, which unpacks at the image's root.
pack_node() {
  local root=$1/node
  local prefix=$root$NODE_PREFIX
  micromamba create --quiet --yes --always-copy --override-channels -c conda-forge \
    --prefix "$prefix" --relocate-prefix "$NODE_PREFIX" "$NODE_SPEC" >&2

  rm -rf "${prefix:?}"/{conda-meta,include,man,share/doc,share/info,share/man} \
    "$prefix"/lib/{cmake,pkgconfig} "$prefix"/lib/node_modules/npm/{docs,man}
  # Static libraries, and the compiler's sanitizer runtimes.
  find "$prefix/lib" -maxdepth 1 \( -name '*.a' -o -name 'lib*san.so*' \) -delete

  mkdir -p "$root/usr/local/bin"
  ln -s "$NODE_PREFIX"/bin/{node,npm,npx} "$root/usr/local/bin/"
  tar -C "$root" --owner=0 --group=0 --mode=go+rX,go-w -cf "$1/node.tar" \
    "${NODE_PREFIX#/}" usr/local/bin/{node,npm,npx}
}

# Writes $1/uv.tar, which unpacks in /usr/local.
pack_uv() {
  python3 -m pip install --quiet --root-user-action ignore --target "$1/uv" "$UV_SPEC" >&2
  tar -C "$1/uv" --owner=0 --group=0 --mode=go+rX,go-w -cf "$1/uv.tar" bin/uv bin/uvx
}

# Writes $1/rootfs.tar from Debian's packages, $1/node.tar and $1/uv.tar.
pack_rootfs() {
  # The hooks' "$1" is for mmdebstrap's shell, where it names the new root.
  # shellcheck disable=SC2016
  mmdebstrap --quiet --variant=apt --include="${PACKAGES[*]}" \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --dpkgopt='path-exclude=/usr/share/info/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --customize-hook="tar-in '$1/node.tar' /" \
    --customize-hook="tar-in '$1/uv.tar' /usr/local" \
    --customize-hook='rm "$1"/usr/lib/python3*/EXTERNALLY-MANAGED' \
    --customize-hook='chroot "$1" groupadd --gid 1000 agent' \
    --customize-hook='chroot "$1" useradd --uid 1000 --gid 1000 --no-create-home --home-dir /home/agent --shell /bin/bash agent' \
    --customize-hook='chroot "$1" install -d -o agent -g agent /home/agent' \
    --customize-hook='rm -f "$1/etc/hostname" "$1/etc/resolv.conf"' \
    "$SUITE" "$1/rootfs.tar"
}

# Runs each tool in image $1 as an agent would.
smoke_test() {
  docker run --rm --interactive --network none --user 1000:1000 "$1" bash -eu >&2 <<'SMOKE'
test "$(id -un):$(id -gn):$HOME" = agent:agent:/home/agent
test -z "$(ls -A "$HOME")"
test -s /etc/ssl/certs/ca-certificates.crt
test "$(command -v node)" = /usr/local/bin/node
node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)'
echo "bash $BASH_VERSION"
echo 'int main(void) { return 0; }' | cc -x c -o /tmp/empty -
/tmp/empty
for tool in git rg node npm python3 python pytest ps jq curl pip uv uvx make; do
  version=$("$tool" --version)
  echo "$tool: ${version%%$'\n'*}"
done
SMOKE
}

choose_tag sandbox "$@"
need_mmdebstrap
need_micromamba
start_work

say "Installing Node from conda-forge"
pack_node "$work"
say "Installing uv from PyPI"
pack_uv "$work"
say "Installing Debian $SUITE"
pack_rootfs "$work"
say "Importing the image"
untested=$(docker import --change "ENV PATH=$IMAGE_PATH" --change 'CMD ["bash"]' "$work/rootfs.tar")

test_and_tag
untested=
