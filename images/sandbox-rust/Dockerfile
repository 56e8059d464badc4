# The sandbox for Rust tasks. It needs no build context and no BuildKit.
# The image's tag is derived from this file's SHA-256, so any edit makes a new image.
# ../build-rust-offline.sh builds an equivalent without a registry: keep the two in step.
FROM rust:1.95-bookworm

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      bash \
      git \
      jq \
      procps \
      ripgrep \
 && rm -rf /var/lib/apt/lists/*

# Agents run as 1000:1000 with an empty home. The links are for login shells, which reset PATH.
RUN groupadd --gid 1000 agent \
 && useradd --uid 1000 --gid 1000 --no-create-home --home-dir /home/agent --shell /bin/bash agent \
 && install -d -o agent -g agent /home/agent \
 && rustup component add clippy rustfmt \
 && ln -s /usr/local/cargo/bin/* /usr/local/bin/

CMD ["bash"]
