# Adds Claude Code to the service image, for workers. It needs no build context:
#   docker build -t skilltrial-claude - <images/service/claude.Dockerfile
# Claude Code comes under Anthropic's terms, not this project's, so keep the result private.
ARG SERVICE_IMAGE=skilltrial
ARG PYTHON_IMAGE=python:3.13-slim-bookworm

FROM $PYTHON_IMAGE AS sdk
# Carries Claude Code 2.1.358. Keep in step with .ci/run.
ARG CLAUDE_SDK_VERSION=0.2.205
RUN pip install --no-cache-dir --no-deps --only-binary :all: --target /sdk \
      "claude-agent-sdk==$CLAUDE_SDK_VERSION"

FROM $SERVICE_IMAGE
COPY --from=sdk /sdk/claude_agent_sdk/_bundled/claude /usr/local/bin/claude
