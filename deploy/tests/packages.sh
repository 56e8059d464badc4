#!/usr/bin/env bash
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

usage() {
  cat <<'USAGE'
Usage: packages.sh [--install-tools]

Packs SKILLTRIAL as a wheel and as npm packages. It then installs those with pip, uvx,
pipx and npm, without a network, and runs what they installed.

  --install-tools  Only install the test's tools in ${XDG_CACHE_HOME:-~/.cache}/skilltrial-ci
  SKILLTRIAL       The binary to pack [default: target/release/skilltrial]

Needs Linux, Python 3.11 or later with pip, Node with npm, and binutils.
USAGE
}

readonly PIPX_VERSION=1.21.8 TWINE_VERSION=7.0.0 UV_VERSION=0.14.0 WHEEL_VERSION=0.48.0
readonly tools=${XDG_CACHE_HOME:-$HOME/.cache}/skilltrial-ci/pipx-$PIPX_VERSION-twine-$TWINE_VERSION-uv-$UV_VERSION-wheel-$WHEEL_VERSION

install_tools() {
  [[ -d $tools ]] || python3 -m pip install --quiet --no-warn-conflicts --target "$tools" \
    "pipx==$PIPX_VERSION" "twine==$TWINE_VERSION" "uv==$UV_VERSION" "wheel==$WHEEL_VERSION" >&2
}

# Runs a command as a new user would, outside the checkout and with none of this machine's settings.
as_user() {
  env -i -C "$work/project" HOME="$work/home" PATH="$tools/bin:$PATH" \
    UV_OFFLINE=1 UV_PYTHON="$python" PIP_NO_INDEX=1 PIP_DISABLE_PIP_VERSION_CHECK=1 \
    npm_config_offline=true npm_config_update_notifier=false "$@"
}

# tool MODULE ARGUMENT...
tool() { as_user PYTHONPATH="$tools" "$python" -m "$@"; }

# quietly COMMAND...: shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { say "$output" && return 1; }
}

prints_version() { [[ $(as_user "$@" --version) == "$version" ]]; }

# Being the very same file shows that no Python starts at run time.
is_the_binary() { cmp "$1" "$binary" && prints_version "$1"; }

test_wheel() {
  local glibc wheel
  glibc=$(readelf --version-info "$binary" | grep -oP 'Name: GLIBC_\K2\.[0-9]+' | sort -V | tail -1)
  wheel=$(echo "$work"/dist/*.whl)
  check "the wheel's tag has the glibc that readelf finds, $glibc" \
    test "${wheel##*-}" = "manylinux_${glibc/./_}_$(uname -m).whl"
  check "twine accepts the wheel's metadata" quietly tool twine check --strict "$wheel"
  check "the wheel's files match its RECORD" quietly tool wheel unpack --dest "$work/unpacked" "$wheel"
  check "the wheel has the licence" cmp LICENSE "$work"/unpacked/*/*.dist-info/licenses/LICENSE

  "$python" -m venv --without-pip "$work/venv"
  quietly as_user "$python" -m pip --python "$work/venv/bin/python" install "$wheel"
  check "pip installs the binary" is_the_binary "$work/venv/bin/skilltrial"
  check "uvx runs it" prints_version uvx --quiet --from "$wheel" skilltrial
  # With its other backend, pipx would first download a pip of its own.
  quietly tool pipx install --backend uv "$wheel"
  check "pipx installs the binary" is_the_binary "$work/home/.local/bin/skilltrial"
}

test_npm() {
  quietly as_user npm install --global --prefix "$work/global" "$work"/dist/*.tgz
  check "npm installs the binary" is_the_binary "$work"/global/lib/node_modules/@skilltrial/*/bin/skilltrial
  check "the launcher runs it" prints_version "$work/global/bin/skilltrial"
}

# These need no real binary, and a small one is much quicker to pack.
test_with_stand_ins() {
  deploy/release/package.py "$work/stand-in" /bin/true >/dev/null
  echo '{}' >"$work/project/package.json"
  quietly as_user npm install "$work"/stand-in/*.tgz
  check "the launcher passes on arguments, streams, signals and the exit code" \
    quietly as_user NPM_PROJECT="$work/project" "$python" "$PWD/deploy/tests/packages/test_launcher.py"
  check "every platform is packed reproducibly, and binstall's metadata names the archives" \
    quietly "$python" deploy/tests/packages/test_release.py
}

case $#:${1-} in
  *:-h | *:--help) usage && exit 0 ;;
  0: | 1:--install-tools) ;;
  *) die "unknown arguments; see --help" ;;
esac
install_tools
[[ ${1-} != --install-tools ]] || exit 0
need node npm npx readelf strip "$SKILLTRIAL"
python=$(python3 -c 'import sys; print(sys.executable)')
work=$(mktemp -d)
trap 'wait; rm -rf "$work"' EXIT
mkdir "$work"/{home,project}

test_with_stand_ins &
stand_ins=$!

# A release is stripped too, and a debug build's symbols are slow to compress.
binary=$work/skilltrial
strip -o "$binary" "$SKILLTRIAL"
version=$("$binary" --version)
deploy/release/package.py "$work/dist" "$binary" --repository https://example.com/skilltrial >/dev/null
check "the packages have the binary's version" test -f "$work/dist/${version/ /-}.tgz"

test_npm &
npm=$!
test_wheel
wait "$npm"
wait "$stand_ins"
say "The packages passed in ${SECONDS}s"
