#!/usr/bin/env bash
# The $names in single quotes are jq's.
# shellcheck disable=SC2016
set -euo pipefail
# Each of several files may be relative, and lib.sh changes folder.
[[ -z ${KUBECONFIG-} ]] ||
  KUBECONFIG=$(tr : '\n' <<<"$KUBECONFIG" | grep . | xargs -d '\n' realpath -m | paste -sd :)
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

usage() {
  cat <<'USAGE'
Usage: kubernetes.sh IMAGE [--allow-open-network]

Tests skilltrial on the cluster that kubectl reaches, in two new namespaces that
it removes afterwards. It installs the chart, runs real Claude Code in pods
against the scripted model, kills a worker in the middle of a trial, and checks
the rows. Then it runs the sandbox conformance suite. It costs no tokens.

  IMAGE                 A service image with Claude Code that the cluster can get
  --allow-open-network  For a cluster that does not enforce NetworkPolicy
  SKILLTRIAL            The client [default: target/release/skilltrial]

Needs helm, kubectl, jq and cargo, and a default storage class.
USAGE
}

readonly FIXTURES=deploy/tests/fixtures
readonly WORKERS=app.kubernetes.io/component=worker
readonly SANDBOXES=app.kubernetes.io/name=skilltrial-sandbox
# Of each arm.
readonly TRIALS=4
# Seconds for any one step. One emulated processor needs minutes.
readonly PATIENCE=900

install_chart() {
  helm install skilltrial deploy/helm/skilltrial -n "$namespace" \
    --wait --timeout "${PATIENCE}s" --values - >/dev/null <<VALUES
image: "$image"
probeTimeoutSeconds: 60
coordinator:
  storage: {size: 1Gi}
  resources: {requests: {cpu: 10m, memory: 64Mi}}
worker:
  replicas: 2
  slots: 1
  resources: {requests: {cpu: 10m, memory: 64Mi}}
sandbox: {image: "$image", diskMb: 2048, allowOpenNetwork: $open_network}
VALUES
}

# Keeps local port $1 forwarded to the coordinator, until SIGTERM.
forward() {
  trap 'stop $(jobs -p); exit' TERM
  while :; do
    kubectl port-forward -n "$namespace" --address 127.0.0.1 service/skilltrial-coordinator "$1:7420" &
    wait $! || true
    sleep 1
  done
}

status() { timeout 60 "$SKILLTRIAL" status --coordinator "$url" --json; }

workers_joined() { status | holds '.workers | length == 2'; }

sandboxes() { kubectl get pods -n "$sandbox_namespace" -l "$SANDBOXES" -o json; }

no_sandboxes() { sandboxes | holds '.items == []'; }

run_ended() { ! kill -0 "$client" 2>/dev/null; }

first_row_or_end() { [[ -s $rows ]] || run_ended; }

# Whether worker $1 has a trial, and every running trial has its pod.
is_mid_trial() {
  local pods
  pods=$(sandboxes | jq '[.items[] | select(.status.phase == "Running")
    | select(.metadata.deletionTimestamp | not)] | length') || return
  status | holds --arg name "$1" --argjson pods "$pods" \
    '.workers | any(.name == $name and .running > 0) and (map(.running) | add) <= $pods'
}

# The worker of the first row is just starting its next trial, which the script makes a slow one.
kill_a_worker() {
  local victim
  await $((2 * PATIENCE)) "the first row" first_row_or_end
  ! run_ended || die "the run ended before a worker could be killed"
  victim=$(jq -rn 'input.worker' "$rows")
  await "$PATIENCE" "$victim to start another trial" is_mid_trial "$victim"
  kubectl delete pod -n "$namespace" "$victim" --grace-period=0 --force
}

check_rows() {
  check "each trial has exactly one row" holds -s --argjson trials "$TRIALS" \
    'length == 2 * $trials and (unique_by([.skill, .task, .trial]) | length) == length' "$rows"
  check "none is a fault" holds -s 'all(.status != "fault")' "$rows"
  check "the killed worker's trial was tried again" holds -s 'any(.attempt > 1)' "$rows"
  check "only the skill's arm was offered it, and passed" holds -s \
    'all((.skill == "heron") as $skilled
      | (.skillOffered == true) == $skilled and (.status == "passed") == $skilled)' "$rows"
  check "Δ is 100 points" holds '.skills[1].delta.delta == 1' "$work/out/summary.json"

  local transcripts transcript
  transcripts=$(jq -r .transcript "$rows")
  for transcript in $transcripts; do
    check "Claude Code wrote $transcript" holds -s \
      'any(.claude_code_version) and any(.type == "result")' "$work/out/$transcript"
  done
}

describe_failure() {
  local name
  for name in "$namespace" "$sandbox_namespace"; do
    kubectl get pods -n "$name" -o wide
    kubectl get events -n "$name" --field-selector type=Warning | tail -n 20
  done
  kubectl logs -n "$namespace" -l app.kubernetes.io/name=skilltrial --prefix --tail 40
  tail -n 5 "$work/forward.log"
  jq -c '{skill, trial, status, attempt, worker, error, retriedFaults}' "$rows"
}

cleanup() {
  if (($? != 0)); then describe_failure >&2 || true; fi
  stop ${client:+"$client"} ${forwarder:+"$forwarder"}
  # Or a worker with a trial would hold the namespace for its whole grace period.
  helm uninstall skilltrial -n "$namespace" --ignore-not-found >/dev/null || true
  kubectl delete pods -n "$namespace" -l "$WORKERS" --grace-period=1 --wait=false >/dev/null || true
  kubectl delete namespace "$namespace" "$sandbox_namespace" --ignore-not-found \
    --timeout "${PATIENCE}s" >&2 || true
  rm -rf "$work"
}

image='' open_network=false
for argument; do
  case $argument in
    -h | --help) usage && exit 0 ;;
    --allow-open-network) open_network=true ;;
    -*) die "unknown option $argument; see --help" ;;
    *)
      [[ -z $image ]] || die "expected one image; see --help"
      image=$argument
      ;;
  esac
done
[[ -n $image ]] || die "name an image; see --help"
need helm kubectl jq cargo "$SKILLTRIAL"

namespace=skilltrial-test-$(printf '%04x%04x' "$RANDOM" "$RANDOM")
sandbox_namespace=$namespace-sandbox
kubectl create namespace "$namespace"
work=$(mktemp -d) client='' forwarder=''
rows=$work/out/results.jsonl
trap cleanup EXIT
kubectl label namespace "$namespace" pod-security.kubernetes.io/enforce=restricted >/dev/null

say "Installing the chart"
install_chart
SKILLTRIAL_TOKEN=$(kubectl get secret -n "$namespace" skilltrial-tokens -o json |
  jq -r '.data["client-token"] | @base64d')
export SKILLTRIAL_TOKEN
port=$(free_ports 1)
url=http://127.0.0.1:$port
forward "$port" >"$work/forward.log" 2>&1 &
forwarder=$!
await "$PATIENCE" "two workers to join" workers_joined

say "Running the comparison"
SKILLTRIAL_CACHE=$work/cache timeout $((4 * PATIENCE)) "$SKILLTRIAL" run "$FIXTURES/heron" \
  --coordinator "$url" --tasks-dir "$FIXTURES/tasks" --trials "$TRIALS" \
  --provider "scripted:$FIXTURES/script.yaml" --model claude-sonnet-4-5 --judge none \
  --memory-mb 768 --cpus 1 --out "$work/out" &
client=$!
kill_a_worker
check "the run finishes" wait "$client"
client=''
check_rows
# The killed worker's sandbox ends itself after five minutes, and is deleted within two more.
await "$PATIENCE" "the last sandbox to go" no_sandboxes
say "ok: no sandbox remains"

SKILLTRIAL_TEST_KUBE_NAMESPACE=$sandbox_namespace SKILLTRIAL_TEST_KUBE_IMAGE=$image \
  SKILLTRIAL_TEST_NO_SKIPS=1 cargo test --locked --workspace --test kubernetes -- --test-threads=2

check "the chart uninstalls" helm uninstall skilltrial -n "$namespace" --wait --timeout "${PATIENCE}s"
say "The cluster passed in ${SECONDS}s"
