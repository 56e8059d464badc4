#!/usr/bin/env bash
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../lib.sh
source "$(dirname "$0")/../lib.sh"

usage() {
  cat <<'USAGE'
Usage: build.sh

Builds a Jaeger image without a container registry, unless it exists, and prints
its tag. It holds conda-forge's Jaeger and relay.py, which gives it an OTLP port.

Needs pip, and what images/build-offline.sh needs.
USAGE
}

case ${1-} in
  -h | --help) usage && exit 0 ;;
  ?*) die "it takes no arguments; see --help" ;;
esac

tag=skilltrial-test-jaeger:$(cat deploy/tests/jaeger/{build.sh,relay.py} | sha256sum | cut -c-12)
if ! docker image inspect "$tag" >/dev/null 2>&1; then
  need micromamba python3
  # The sandbox's image is the one at hand that has Python.
  base=skilltrial-sandbox:$(sha256sum <images/sandbox/Dockerfile | cut -c-12)
  images/build-offline.sh "$base"

  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  micromamba create --quiet --yes --override-channels -c conda-forge --prefix "$work/conda" \
    jaeger-all-in-one=1.31 >&2
  python3 -m pip install --quiet --python-version 3.11 --only-binary :all: \
    --target "$work/context" opentelemetry-proto==1.45.2 >&2
  cp "$work/conda/bin/jaeger-all-in-one" deploy/tests/jaeger/relay.py "$work/context"
  cat >"$work/context/Dockerfile" <<DOCKERFILE
FROM $base
COPY . /opt/jaeger
CMD python3 /opt/jaeger/relay.py & exec /opt/jaeger/jaeger-all-in-one --collector.zipkin.host-port=127.0.0.1:9411
DOCKERFILE
  docker build --quiet --force-rm --tag "$tag" "$work/context" >/dev/null
fi
echo "$tag"
