name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions: {}

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Check that the tag is the workspace's version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

  linux:
    needs: version
    strategy:
      matrix:
        include:
          - { machine: x86_64, runner: ubuntu-24.04 }
          - { machine: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build on Debian 12, whose C library is older than the runner's
        run: >-
          docker run --rm --user "$(id -u):$(id -g)" --volume "$PWD:/src" --workdir /src
          rust:1.95-bookworm
          sh -c 'deploy/release/archive.sh target/dist && guest/build-linux.sh target/linux-guest'
      - name: Try the archive
        run: deploy/tests/install.sh --archive target/dist/*.tar.gz
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: archive-linux-${{ matrix.machine }}
          path: target/dist
          if-no-files-found: error
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: guest-${{ matrix.machine }}
          path: target/linux-guest
          if-no-files-found: error

  # These runners have no Docker, so the Linux program that runs in sandboxes comes from the job above.
  macos:
    needs: linux
    strategy:
      matrix:
        include:
          - { machine: x86_64, runner: macos-15-intel }
          - { machine: aarch64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: guest-${{ matrix.machine }}
          path: ${{ runner.temp }}/guest
      - run: deploy/release/archive.sh target/dist
        env:
          SKILLTRIAL_GUEST: ${{ runner.temp }}/guest/linux-guest
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: archive-macos-${{ matrix.machine }}
          path: target/dist
          if-no-files-found: error

  # images/service/claude.Dockerfile is left out: Claude Code is not ours to publish.
  images:
    needs: [linux, macos]
    strategy:
      matrix:
        include:
          - { architecture: amd64, runner: ubuntu-24.04 }
          - { architecture: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build
        run: |
          for image in service sandbox sandbox-go sandbox-rust; do
            docker build --file "images/$image/Dockerfile" --tag "$image" \
              --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          done
          docker run --rm service --version
      - name: Push
        env:
          ARCHITECTURE: ${{ matrix.architecture }}
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          for image in service sandbox sandbox-go sandbox-rust; do
            name=ghcr.io/${GITHUB_REPOSITORY,,}/$image:${GITHUB_REF_NAME#v}-$ARCHITECTURE
            docker tag "$image" "$name"
            docker push "$name"
          done

  publish:
    needs: images
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: archive-*
          merge-multiple: true
      - run: sha256sum --check ./*.sha256
      - name: Give each image one tag for both architectures
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          for image in service sandbox sandbox-go sandbox-rust; do
            name=ghcr.io/${GITHUB_REPOSITORY,,}/$image:${GITHUB_REF_NAME#v}
            docker buildx imagetools create --tag "$name" "$name-amd64" "$name-arm64"
          done
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
          IS_PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: >-
          gh release create "$GITHUB_REF_NAME" ./*.tar.gz ./*.sha256 --repo "$GITHUB_REPOSITORY"
          --verify-tag --generate-notes --prerelease="$IS_PRERELEASE"
