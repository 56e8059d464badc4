# The coordinator and the worker. Build it from the repository's root:
#   docker build -f images/service/Dockerfile -t skilltrial .
# Where there is no registry, ../build-service-offline.sh builds it on stand-ins for these images.
ARG RUST_IMAGE=rust:1.95-bookworm
ARG DEBIAN_IMAGE=debian:bookworm-slim

FROM $RUST_IMAGE AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p skilltrial

FROM $DEBIAN_IMAGE
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/*
# A new Docker volume takes its owner from the folder that it is mounted on.
RUN groupadd --gid 1000 skilltrial \
 && useradd --uid 1000 --gid 1000 --no-create-home --home-dir /var/lib/skilltrial skilltrial \
 && install -d -o 1000 -g 1000 /var/lib/skilltrial
COPY --from=build /src/target/release/skilltrial /usr/local/bin/skilltrial
# By number, so that Kubernetes can tell that it is not root.
USER 1000:1000
ENTRYPOINT ["skilltrial"]
