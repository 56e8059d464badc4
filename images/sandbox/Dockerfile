# The default sandbox. It needs no build context and no BuildKit.
# The image's tag is derived from this file's SHA-256, so any edit makes a new image.
# Where there is no registry, ../build-offline.sh builds it on stand-ins for these images.
ARG NODE_IMAGE=node:22-bookworm-slim
ARG PYTHON_IMAGE=python:3.13-slim-bookworm

# A stage of its own, so that the certificates and settings that pip needs stay out of the result.
FROM $PYTHON_IMAGE AS uv
RUN pip install --no-cache-dir --only-binary :all: --target /uv uv==0.14.0

FROM $NODE_IMAGE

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
# Agents run as 1000:1000 with an empty home. The base image calls that account "node".
RUN rm /usr/lib/python3*/EXTERNALLY-MANAGED \
 && groupmod --new-name agent node \
 && usermod --login agent --home /home/agent --shell /bin/bash node \
 && rm -rf /home/node \
 && install -d -o agent -g agent /home/agent

COPY --from=uv /uv/bin/uv /uv/bin/uvx /usr/local/bin/

# The base image's entrypoint hands any command that it cannot find to Node.
ENTRYPOINT []
CMD ["bash"]
