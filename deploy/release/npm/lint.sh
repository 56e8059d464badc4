#!/usr/bin/env bash
# Checks the launcher with the linter and type checker that `report/web/check.sh install` installs.
set -euo pipefail
cd "$(dirname "$0")"

# pinned TOOL: its version, which that script alone sets.
pinned() { grep -oP "^readonly $1_VERSION=\K.+" ../../../report/web/check.sh; }

linters=${XDG_CACHE_HOME:-$HOME/.cache}/skilltrial-ci/biome-$(pinned BIOME)-typescript-$(pinned TYPESCRIPT)
# The package's tsc finds its files and its Node through these.
export CONDA_PREFIX=$linters PATH=$linters/bin:$PATH
biome ci --colors=off --error-on-warnings .
tsc --project .
