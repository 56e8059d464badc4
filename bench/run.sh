#!/usr/bin/env bash
# Installs the peers and Claude Code, builds a release, and measures it. Arguments go to
# skilltrial-bench, whose --help lists the parts. Needs Linux, Docker, pip and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly HARBOR=0.26.0 COMPOSE=2 CLAUDE_SDK=0.2.205
engine=$(docker version --format '{{.Server.Version}}')
if ((${engine%%.*} >= 24)); then
    readonly INSPECT=0.3.298 inspect_pins=()
else
    # Later releases refuse such an engine. This one does not start with the newest protocol package.
    readonly INSPECT=0.3.250 inspect_pins=(agent-client-protocol==0.10.1)
fi
readonly tools=${XDG_CACHE_HOME:-$HOME/.cache}/skilltrial-ci
readonly peers=$tools/peers-$HARBOR-$INSPECT claude=$tools/claude-agent-sdk-$CLAUDE_SDK

# Each has its own environment, since their dependencies may clash.
install_peer() {
    "$peers/base/bin/python" -m venv "$peers/${1%==*}"
    "$peers/${1%==*}/bin/pip" install --quiet "$@"
}

install_peers() {
    rm -rf "$peers"
    micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$peers/base" \
        python=3.12 "docker-compose=$COMPOSE"
    install_peer "harbor==$HARBOR"
    install_peer "inspect-ai==$INSPECT" "${inspect_pins[@]}"
    mkdir -p "$peers/docker/cli-plugins"
    ln -s "$(find "$peers/base" -name docker-compose -type f -print -quit)" "$peers/docker/cli-plugins/"
    touch "$peers/.ready"
}

[[ -e $peers/.ready ]] || install_peers >&2
[[ -d $claude ]] || python3 -m pip install --quiet --no-deps --target "$claude" "claude-agent-sdk==$CLAUDE_SDK" >&2
echo "Harbor $HARBOR and Inspect $INSPECT."
cargo build --release --locked --workspace
exec "${CARGO_TARGET_DIR:-target}/release/skilltrial-bench" \
    --peers "$peers" --claude "$claude/claude_agent_sdk/_bundled/claude" "$@"
