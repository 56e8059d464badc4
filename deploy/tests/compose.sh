#!/usr/bin/env bash
# The $names in single quotes are jq's.
# shellcheck disable=SC2016
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

usage() {
  cat <<'USAGE'
Usage: compose.sh

Brings deploy/compose up with two workers, on free loopback ports, runs the demo
on it, and checks one trial's trace in Jaeger. It needs no container registry.

  SKILLTRIAL    The binary to test [default: target/release/skilltrial]
  JAEGER_IMAGE  Such as jaegertracing/jaeger:2.13.0 [default: jaeger/build.sh makes one]

Needs Docker with Compose, curl, jq, openssl, and what images/build-offline.sh needs.
USAGE
}

compose() { "${compose_command[@]}" -p "$project" -f deploy/compose/compose.yaml "$@"; }

jaeger() { curl -fsS --noproxy '*' --max-time 10 "http://127.0.0.1:$JAEGER_PORT/api/$1"; }

workers_joined() {
  timeout 10 "$SKILLTRIAL" status --coordinator "$url" --json | holds '.workers | length == 2'
}

# Fails while trace $1 lacks a span, and names those that it lacks.
trace_is_whole() {
  local missing
  jaeger "traces/$1" >"$work/trace.json" || return
  missing=$(jq -c '.data[0] | .processes as $processes
    | ["skilltrial-coordinator: " + ("trial", "queue"),
       "skilltrial-worker: " + ("attempt", "start_sandbox", "invoke_agent", "chat", "grade")]
    - [.spans[] | "\($processes[.processID].serviceName): \(.operationName | split(" ")[0])"]' \
    "$work/trace.json")
  echo "missing $missing"
  [[ $missing == '[]' ]]
}

cleanup() {
  if (($? != 0)); then compose logs --no-color --tail 40 >&2 || true; fi
  compose down --volumes --timeout 10 >/dev/null 2>&1 || say "could not remove the project $project"
  docker rmi "$SKILLTRIAL_IMAGE" >/dev/null 2>&1 || true
  rm -rf "$work"
}

case ${1-} in
  -h | --help) usage && exit 0 ;;
  ?*) die "it takes no arguments; see --help" ;;
esac
need docker curl jq openssl "$SKILLTRIAL"
compose_command=(docker compose)
if ! docker compose version >/dev/null 2>&1; then
  need docker-compose
  compose_command=(docker-compose)
fi

images/build-offline.sh
JAEGER_IMAGE=${JAEGER_IMAGE:-$(deploy/tests/jaeger/build.sh)}
project=skilltrial-test-$(openssl rand -hex 4)
SKILLTRIAL_IMAGE=$project:service
SKILLTRIAL_TOKEN=$(openssl rand -hex 32) SKILLTRIAL_WORKER_TOKEN=$(openssl rand -hex 32)
SKILLTRIAL_PORT=$(free_ports 3)
SKILLTRIAL_METRICS_PORT=$((SKILLTRIAL_PORT + 1)) JAEGER_PORT=$((SKILLTRIAL_PORT + 2))
export JAEGER_IMAGE JAEGER_PORT SKILLTRIAL_IMAGE SKILLTRIAL_PORT SKILLTRIAL_METRICS_PORT
export SKILLTRIAL_TOKEN SKILLTRIAL_WORKER_TOKEN
unset ANTHROPIC_API_KEY OPENAI_API_KEY
url=http://127.0.0.1:$SKILLTRIAL_PORT

work=$(mktemp -d)
rows=$work/out/results.jsonl
trap cleanup EXIT
images/build-service-offline.sh "$SKILLTRIAL" "$SKILLTRIAL_IMAGE"
compose up -d --scale worker=2
await 120 Jaeger jaeger services
await 120 "two workers to join" workers_joined

SKILLTRIAL_CACHE=$work/cache timeout 900 "$SKILLTRIAL" demo --coordinator "$url" --out "$work/out"
check "the demo's skill helps" holds '.skills[1].verdict == "helps"' "$work/out/summary.json"
check "no trial is a fault" holds -s 'all(.status != "fault")' "$rows"
check "both workers ran trials" holds -s 'unique_by(.worker) | length == 2' "$rows"
check "each trial has a trace of its own" holds -s \
  '(map(.traceId | strings) | unique | length) == length' "$rows"

trace=$(jq -rn 'input.traceId' "$rows")
await 60 "trace $trace" trace_is_whole "$trace"
say "ok: Jaeger has trace $trace, with the spans of both services"
check "they form one tree under \`trial\`" holds '.data[0].spans | map(.spanID) as $ids
  | map(select(any(.references[]?; .spanID | IN($ids[])) | not).operationName) == ["trial"]' \
  "$work/trace.json"
say "Compose passed in ${SECONDS}s"
