#!/usr/bin/env bash
# Builds an equivalent of sandbox-go/Dockerfile where no container registry is
# reachable: Go from conda-forge, over the image that build-offline.sh makes.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Keep in step with sandbox-go/Dockerfile.
readonly GO_SPEC='go-nocgo=1.26'
readonly SHARED_FROM='# build-go-offline.sh reuses everything from this line on.'

usage() {
  cat <<'USAGE'
Usage: build-go-offline.sh [TAG]

Builds the Go sandbox image without a container registry. TAG defaults to the
one skilltrial looks for: "skilltrial-sandbox-go:" and the first 12 hex digits
of the SHA-256 of sandbox-go/Dockerfile. Does nothing if TAG exists already.

Needs docker and micromamba. If the default sandbox image is missing, it first
runs build-offline.sh, which needs more.
USAGE
}

# Writes $1/context/go.tar, which unpacks in /usr/local.
pack_go() {
  local prefix=$1/conda
  micromamba create --quiet --yes --always-copy --override-channels -c conda-forge \
    --prefix "$prefix" "$GO_SPEC" >&2

  # Go's own tests and release records. The sources stay, for the compiler and `go doc`.
  rm -rf "${prefix:?}"/go/{api,doc,misc,test}
  find "$prefix/go/src" \( -name testdata -o -name '*_test.go' \) -prune -exec rm -rf {} +
  tar -C "$prefix" --owner=0 --group=0 --mode=go+rX,go-w -cf "$1/context/go.tar" go
}

# Prints a Dockerfile that adds go.tar to image $1.
dockerfile() {
  printf 'FROM %s\nADD go.tar /usr/local/\n' "$1"
  sed -n "/^$SHARED_FROM\$/,\$p" "$HERE/sandbox-go/Dockerfile"
}

# Runs each tool in image $1 as an agent would.
smoke_test() {
  docker run --rm --interactive --network none --user 1000:1000 "$1" bash -eu >&2 <<'SMOKE'
test "$(id -un):$(id -gn):$HOME" = agent:agent:/home/agent
test -z "$(ls -A "$HOME")"
test "$(go env CGO_ENABLED GOTOOLCHAIN GOPROXY | xargs)" = '0 local off'
test -w "$GOCACHE"
test "$(go list -f '{{.Stale}}' testing net/http | xargs)" = 'false false'
cd "$(mktemp -d)"
go mod init smoke
echo 'package smoke; import "testing"; func TestSmoke(*testing.T) {}' | gofmt >smoke_test.go
go test -count=1 .
go version
for tool in git rg ps; do
  version=$("$tool" --version)
  echo "$tool: ${version%%$'\n'*}"
done
SMOKE
}

choose_tag sandbox-go "$@"
need_micromamba
grep -qxF "$SHARED_FROM" "$HERE/sandbox-go/Dockerfile" ||
  die "sandbox-go/Dockerfile has lost the line: $SHARED_FROM"

base=$(tag_of sandbox)
docker image inspect "$base" >/dev/null 2>&1 || "$HERE/build-offline.sh"

start_work
say "Installing Go from conda-forge"
mkdir "$work/context"
pack_go "$work"
dockerfile "$base" >"$work/context/Dockerfile"
say "Compiling the standard library"
untested=$(docker build --quiet --force-rm --network none "$work/context")

test_and_tag
untested=
