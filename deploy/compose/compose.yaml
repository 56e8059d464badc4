# A coordinator, workers and Jaeger on one machine:
#   export SKILLTRIAL_TOKEN=$(openssl rand -hex 32) SKILLTRIAL_WORKER_TOKEN=$(openssl rand -hex 32)
#   docker compose -p skilltrial -f deploy/compose/compose.yaml up -d --scale worker=2

x-service: &service
  # No image is published, so this has no default that a registry could answer to.
  image: ${SKILLTRIAL_IMAGE:?name your build of images/service}
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  SKILLTRIAL_WORKER_TOKEN: ${SKILLTRIAL_WORKER_TOKEN:?set it to a long random string}
  SKILLTRIAL_LOG:
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  # Jaeger takes only traces.
  OTEL_METRICS_EXPORTER: none

services:
  coordinator:
    <<: *service
    command: >-
      coordinator --listen 0.0.0.0:7420 --metrics-listen 0.0.0.0:7421
      --data-dir /var/lib/skilltrial/data ${SKILLTRIAL_COORDINATOR_ARGS:-}
    environment:
      <<: *environment
      SKILLTRIAL_TOKEN: ${SKILLTRIAL_TOKEN:?set it to another long random string}
      # For a --blob-store among its arguments.
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_REGION:
    ports:
      - 127.0.0.1:${SKILLTRIAL_PORT:-7420}:7420
      - 127.0.0.1:${SKILLTRIAL_METRICS_PORT:-7421}:7421
    volumes:
      - coordinator:/var/lib/skilltrial
    depends_on: [jaeger]

  worker:
    <<: *service
    command: >-
      worker --coordinator http://coordinator:7420 --metrics-listen 0.0.0.0:7421
      --data-dir /data --sandbox docker --slots ${SKILLTRIAL_SLOTS:-2} ${SKILLTRIAL_WORKER_ARGS:-}
    # Whoever has the engine's socket is root already, and its group differs between machines.
    user: "0:0"
    environment:
      <<: *environment
      HOME: /tmp
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
    volumes:
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      # Unnamed, so that each replica has its own.
      - /data
    # So that the worker is not process 1, which would miss a SIGTERM that came as it started.
    init: true
    # A worker that is told to stop finishes its trials first.
    stop_grace_period: ${SKILLTRIAL_STOP_GRACE:-26m}
    # So it is also stopped first, while the coordinator can still take its results.
    depends_on: [coordinator]

  # It keeps traces in memory, until it restarts.
  jaeger:
    image: ${JAEGER_IMAGE:-jaegertracing/jaeger:2.13.0}
    restart: unless-stopped
    ports:
      - 127.0.0.1:${JAEGER_PORT:-16686}:16686

volumes:
  coordinator:
