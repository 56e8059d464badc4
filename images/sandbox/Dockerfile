# The default sandbox. It needs no build context and no BuildKit.
# The image's tag is derived from this file's SHA-256, so any edit makes a new image.
# ../build-offline.sh builds an equivalent without a registry: keep the two in step.
FROM node:22-bookworm-slim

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
      python-is-python3 \
      python3 \
      python3-pip \
      python3-pytest \
      python3-venv \
      ripgrep \
 && rm -rf /var/lib/apt/lists/*

# Skills say `pip install`, which Debian refuses outside a virtual environment while this file exists.
RUN rm /usr/lib/python3*/EXTERNALLY-MANAGED \
 && pip install --no-cache-dir uv==0.14.0

# Agents run as 1000:1000 with an empty home. The base image calls that account "node".
RUN groupmod --new-name agent node \
 && usermod --login agent --home /home/agent --shell /bin/bash node \
 && rm -rf /home/node \
 && install -d -o agent -g agent /home/agent

CMD ["bash"]
