#!/usr/bin/env bash
# Checks the pages' code on a Debian machine with pip and micromamba.
#   check.sh install               installs the tools, and does nothing if they are there
#   check.sh lint                  biome and tsc
#   SKILLTRIAL=BINARY check.sh test [PYTEST ARGUMENTS]
set -euo pipefail

readonly BIOME_VERSION=2.4.10
readonly TYPESCRIPT_VERSION=5.9.3
readonly PLAYWRIGHT_VERSION=1.66.1
readonly PYTEST_VERSION=9.2.0
readonly tools="${XDG_CACHE_HOME:-$HOME/.cache}/skilltrial-ci"
readonly linters="$tools/biome-$BIOME_VERSION-typescript-$TYPESCRIPT_VERSION"
readonly test_packages="$tools/playwright-$PLAYWRIGHT_VERSION-pytest-$PYTEST_VERSION"
web=$(cd "$(dirname "$0")" && pwd)
readonly web

install_linters() {
    [[ -x $linters/bin/biome && -x $linters/bin/tsc ]] ||
        micromamba create --quiet --yes --prefix "$linters" --override-channels --channel conda-forge \
            "biome=$BIOME_VERSION" "typescript=$TYPESCRIPT_VERSION"
}

install_browser() {
    if ! command -v chromium >/dev/null; then
        # One unreachable source must not keep the others' packages from us.
        apt-get update -qq || true
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core
    fi
    [[ -d $test_packages ]] || python3 -m pip install --quiet --target "$test_packages" \
        "playwright==$PLAYWRIGHT_VERSION" "pytest==$PYTEST_VERSION"
}

case ${1-} in
install)
    install_linters
    install_browser
    ;;
lint)
    cd "$web"
    # The package's tsc finds its files and its Node through these.
    export CONDA_PREFIX=$linters PATH="$linters/bin:$PATH"
    biome ci --colors=off --error-on-warnings .
    tsc --project .
    # The scripts that run beside a task's tests are held to the same tools.
    cd ../../worker/src/grade/scripts
    biome ci --colors=off --error-on-warnings .
    tsc --project .
    ;;
test)
    SKILLTRIAL=$(realpath -e "${SKILLTRIAL:?must name the binary to test}")
    export SKILLTRIAL PYTHONPATH=$test_packages PYTHONDONTWRITEBYTECODE=1
    python3 -m pytest -q -p no:cacheprovider "$web/tests" "${@:2}"
    ;;
*)
    echo "usage: $0 install|lint|test" >&2
    exit 2
    ;;
esac
