#!/usr/bin/env bash
# Builds sandbox/Dockerfile where no container registry is reachable, on stand-ins for the Node and
# Python images. Both languages come from conda-forge, because Debian's are too old.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

usage() {
  cat <<'USAGE'
Usage: build-offline.sh [TAG]

Builds sandbox/Dockerfile without a container registry. TAG defaults to the one
skilltrial looks for: "skilltrial-sandbox:" and the first 12 hex digits of the
SHA-256 of that file. Does nothing if TAG exists already.

Needs docker, mmdebstrap, micromamba and pip, and root or user namespaces.
USAGE
}

# Prints the name of a stand-in for the Node image.
node_stand_in() {
  local root=$work/node version
  local prefix=$root/opt/node
  version=$(version_of sandbox NODE_IMAGE)
  # In /usr/local, the libraries that come with Node would shadow Debian's.
  conda_install "$root" /opt/node "nodejs=$version"
  rm -rf "${prefix:?}"/lib/node_modules/npm/{docs,man}

  mkdir -p "$root"/usr/local/{bin,lib}
  mv "$prefix/lib/node_modules" "$root/usr/local/lib/"
  mv "$prefix"/bin/{corepack,npm,npx} "$root/usr/local/bin/"
  ln -s /opt/node/bin/node "$root/usr/local/bin/"
  echo prefix=/usr/local >"$root/usr/local/lib/node_modules/npm/npmrc"

  stand_in "$root" <<'DOCKERFILE'
RUN groupadd --gid 1000 node && useradd --uid 1000 --gid node --shell /bin/bash --create-home node
DOCKERFILE
}

# Prints the value that pip has for the setting $1 on this machine, if it has one.
pip_setting() {
  python3 -m pip config list | sed -nE "s/^(:env:|global)\.$1='(.*)'\$/\2/p" | sed -n 1p
}

# Prints the name of a stand-in for the Python image, whose pip is set up like this machine's.
python_stand_in() {
  local root=$work/python version name value certificates
  version=$(version_of sandbox PYTHON_IMAGE)
  conda_install "$root" /usr/local "python=$version" pip

  mkdir "$root/etc"
  echo '[global]' >"$root/etc/pip.conf"
  for name in index-url proxy trusted-host; do
    value=$(pip_setting "$name")
    [[ -z $value ]] || echo "$name = $value" >>"$root/etc/pip.conf"
  done
  certificates=$(pip_setting cert)
  certificates=${certificates:-${REQUESTS_CA_BUNDLE:-${SSL_CERT_FILE-}}}
  if [[ -f $certificates ]]; then
    cp "$certificates" "$root/etc/pip.crt"
    echo 'cert = /etc/pip.crt' >>"$root/etc/pip.conf"
  fi

  stage_stand_in "$root"
}

# Runs each tool in image $1 as an agent would.
smoke_test() {
  docker run --rm --interactive --network none --user 1000:1000 "$1" bash -eu >&2 <<'SMOKE'
test "$(id -un):$(id -gn):$HOME" = agent:agent:/home/agent
test -z "$(ls -A "$HOME")"
test -s /etc/ssl/certs/ca-certificates.crt
test "$(command -v node)" = /usr/local/bin/node
test "$(npm prefix --global)" = /usr/local
test ! -e /etc/pip.conf
test ! -e /etc/pip.crt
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
need_micromamba
need python3 "install Python with pip (on Debian: apt-get install python3-pip)"
start_work
make_debian

say "Making stand-ins for the Node and Python images"
node=$(node_stand_in)
python=$(python_stand_in)
build sandbox/Dockerfile "NODE_IMAGE=$node" "PYTHON_IMAGE=$python"

test_and_tag
