#!/usr/bin/env bash
# Builds the action's own checkout into $BUILD.
# Its message is Markdown, with backquotes.
# shellcheck disable=SC2016
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname "$0")/lib.sh"

# The crates' build scripts have no use for the run's keys.
for variable in $(compgen -e); do
  if [[ $variable == *_API_KEY || $variable == *_TOKEN ]]; then unset "$variable"; fi
done

command -v cargo >/dev/null || fail 'The runner has no Rust. Install it, or set `archive` or `binary`.'
cd "$GITHUB_ACTION_PATH/../.."
cargo build --release --locked --package skilltrial --target-dir "$WORK/target"
install -D "$WORK/target/release/skilltrial" "$BUILD/skilltrial"
rm -rf "$WORK/target"
