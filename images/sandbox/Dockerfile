# The default sandbox. It needs no build context and no BuildKit.
# The image's tag is derived from this file's SHA-256, so any edit makes a new image.
# ../build-offline.sh builds an equivalent without a registry: keep the two in step.
FROM node:22-bookworm-slim

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      bash \
      ca-certificates \
      git \
      procps \
      python-is-python3 \
      python3 \
      python3-pytest \
      ripgrep \
 && rm -rf /var/lib/apt/lists/*

# Agents run as 1000:1000 with an empty home. The base image calls that account "node".
RUN groupmod --new-name agent node \
 && usermod --login agent --home /home/agent --shell /bin/bash node \
 && rm -rf /home/node \
 && install -d -o agent -g agent /home/agent

CMD ["bash"]
