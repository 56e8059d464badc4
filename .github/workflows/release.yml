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
      - name: Warn if cargo binstall cannot find the release by itself
        run: |
          line="repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\""
          if ! grep --fixed-strings --line-regexp "$line" cli/Cargo.toml; then
            echo "::warning::cargo binstall needs --pkg-url until [package] in cli/Cargo.toml has: $line"
          fi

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

  # Nothing is compiled here: each package holds the very executable that its archive holds.
  packages:
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: archive-*
          merge-multiple: true
          path: target/dist
      - name: Take the executables out of the archives
        run: |
          for archive in target/dist/*.tar.gz; do
            folder=target/executables/$(basename "$archive" .tar.gz)
            mkdir -p "$folder"
            tar -xzf "$archive" -C "$folder" --strip-components=1 skilltrial/skilltrial
          done
      # INSTALL.md promises glibc 2.34, which Ubuntu 22.04 and RHEL 9 have. A build on Debian 12
      # uses nothing later today, and this stops the release if a dependency changes that.
      - name: Make the wheels and the npm packages
        run: >-
          deploy/release/package.py target/packages target/executables/*/skilltrial
          --max-glibc 2.34 --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - name: Try the packages of this platform
        run: deploy/tests/packages.sh
        env:
          SKILLTRIAL: target/executables/skilltrial-Linux-x86_64/skilltrial
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: wheels
          path: target/packages/*.whl
          if-no-files-found: error
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: npm
          path: target/packages/*.tgz
          if-no-files-found: error

  # images/service/claude.Dockerfile is left out: Claude Code is not ours to publish.
  images:
    needs: packages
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
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: wheels
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: npm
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
          gh release create "$GITHUB_REF_NAME" ./*.tar.gz ./*.sha256 ./*.whl ./*.tgz
          --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes --prerelease="$IS_PRERELEASE"

  # To opt in, name this workflow and the environment `pypi` as a trusted publisher on PyPI, and set
  # the repository's variable PUBLISH_TO_PYPI to `true`.
  pypi:
    needs: publish
    if: vars.PUBLISH_TO_PYPI == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: wheels
          path: dist
      - uses: pypa/gh-action-pypi-publish@ed0c53931b1dc9bd32cbe73a98c7f6766f8a527e # v1.13.0
        with:
          # So that a job that failed halfway can be run again.
          skip-existing: true

  # npm lets only a package that exists have a trusted publisher. To opt in, create the organisation
  # `skilltrial` and publish one release's five .tgz files yourself. Then name this workflow and the
  # environment `npm` in each package's settings, and set the variable PUBLISH_TO_NPM to `true`.
  npm:
    needs: publish
    if: vars.PUBLISH_TO_NPM == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment: npm
    permissions:
      id-token: write
    steps:
      - uses: actions/setup-node@6044e13b5dc448c55e2357c09f80417699197238 # v6.2.0
        with:
          # Trusted publishing needs npm 11.5.1 or later, which this brings.
          node-version: 24
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: npm
      - name: Publish the launcher last, so that what it depends on is already there
        env:
          DIST_TAG: ${{ contains(github.ref_name, '-') && 'next' || 'latest' }}
        run: |
          version=${GITHUB_REF_NAME#v}
          for file in ./skilltrial-{linux,darwin}-*.tgz "./skilltrial-$version.tgz"; do
            name=$(tar -xzOf "$file" package/package.json | jq -r .name)
            # So that a job that failed halfway can be run again.
            if [[ $(npm view "$name@$version" version 2>/dev/null) != "$version" ]]; then
              npm publish "$file" --access public --tag "$DIST_TAG"
            fi
          done
