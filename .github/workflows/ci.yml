name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      # Cargo.toml's rust-version. A later Clippy has further lints.
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
          post-cleanup: none
      - name: Install Rust, and Debian's keys for the sandbox images
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
          sudo apt-get update -qq
          sudo apt-get install -y -qq debian-archive-keyring
      - name: Run every check
        run: sudo --preserve-env env PATH="$PATH" HOME="$HOME" .ci/run
