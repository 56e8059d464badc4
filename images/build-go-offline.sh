#!/usr/bin/env bash
# Builds sandbox-go/Dockerfile where no container registry is reachable, on a stand-in for the Go
# image that has Go from conda-forge.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

usage() {
  cat <<'USAGE'
Usage: build-go-offline.sh [TAG]

Builds sandbox-go/Dockerfile without a container registry. TAG defaults to the
one skilltrial looks for: "skilltrial-sandbox-go:" and the first 12 hex digits
of the SHA-256 of that file. Does nothing if TAG exists already.

Needs docker, mmdebstrap and micromamba, and root or user namespaces.
USAGE
}

# Prints the name of a stand-in for the Go image.
go_stand_in() {
  local root=$work/go version
  local go=$root/usr/local/go
  version=$(version_of sandbox-go GO_IMAGE)
  conda_install "$work/conda" /usr/local "go-nocgo=$version"
  mkdir -p "$root/usr/local"
  mv "$work/conda/usr/local/go" "$go"

  # Go's own tests and release records. The sources stay, for the compiler and `go doc`.
  rm -rf "${go:?}"/{api,doc,misc,test}
  find "$go/src" \( -name testdata -o -name '*_test.go' \) -prune -exec rm -rf {} +

  stand_in "$root" <<'DOCKERFILE'
ENV GOPATH=/go PATH=/go/bin:/usr/local/go/bin:$PATH
RUN install -d -m 1777 /go /go/bin /go/src
WORKDIR /go
DOCKERFILE
}

# Runs each tool in image $1 as an agent would.
smoke_test() {
  docker run --rm --interactive --network none --user 1000:1000 "$1" bash -eu >&2 <<'SMOKE'
test "$(id -un):$(id -gn):$HOME" = agent:agent:/home/agent
test -z "$(ls -A "$HOME")"
test "$(go env CGO_ENABLED GOTOOLCHAIN GOPROXY | xargs)" = '0 local off'
test "$(go env GOPATH)" = "$HOME/go"
[[ :$PATH: != *:/go/bin:* ]]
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
start_work
make_debian

say "Making a stand-in for the Go image"
go=$(go_stand_in)
build sandbox-go/Dockerfile "GO_IMAGE=$go"

test_and_tag
