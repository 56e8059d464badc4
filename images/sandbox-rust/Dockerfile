# The sandbox for Rust tasks. It needs no build context and no BuildKit.
# The image's tag is derived from this file's SHA-256, so any edit makes a new image.
# Where there is no registry, ../build-rust-offline.sh builds it on a stand-in for this image.
ARG RUST_IMAGE=rust:1.95-bookworm
FROM $RUST_IMAGE

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      bash \
      ca-certificates \
      curl \
      gcc \
      git \
      jq \
      libc6-dev \
      make \
      procps \
      ripgrep \
 && rm -rf /var/lib/apt/lists/*

# Agents run as 1000:1000 with an empty home.
RUN groupadd --gid 1000 agent \
 && useradd --uid 1000 --gid 1000 --no-create-home --home-dir /home/agent --shell /bin/bash agent \
 && install -d -o agent -g agent /home/agent

# The links are for login shells, which reset PATH.
# The base image lets anyone write to the toolchain, so an agent could fake the tests' results.
RUN rustup component add clippy rustfmt \
 && ln -s /usr/local/cargo/bin/* /usr/local/bin/ \
 && find /usr/local/cargo /usr/local/rustup ! -type l -perm -o+w -exec chmod go-w {} +

# An empty CARGO_HOME means a folder in the user's home.
ENV CARGO_HOME=

CMD ["bash"]
