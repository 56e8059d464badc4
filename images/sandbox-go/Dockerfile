# The sandbox for Go tasks. It needs no build context and no BuildKit.
# The image's tag is derived from this file's SHA-256, so any edit makes a new image.
# Where there is no registry, ../build-go-offline.sh builds it on a stand-in for this image.
ARG GO_IMAGE=golang:1.26-bookworm
FROM $GO_IMAGE

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      bash \
      ca-certificates \
      curl \
      git \
      jq \
      make \
      procps \
      ripgrep \
 && rm -rf /var/lib/apt/lists/*

# Agents run as 1000:1000 with an empty home.
RUN groupadd --gid 1000 agent \
 && useradd --uid 1000 --gid 1000 --no-create-home --home-dir /home/agent --shell /bin/bash agent \
 && install -d -o agent -g agent /home/agent

# The base image's PATH starts in /go, where an agent could put a `go` that fakes the tests' results.
# An empty GOPATH means a folder in the user's home.
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin GOPATH= \
    CGO_ENABLED=0 GOTOOLCHAIN=local GOPROXY=off GOCACHE=/var/cache/go-build
WORKDIR /

# Every trial has a new home, so the standard library is compiled and vetted here, once.
# Go deletes cache entries that are five days old, so these are dated in the future.
RUN ln -s /usr/local/go/bin/go /usr/local/go/bin/gofmt /usr/local/bin/ \
 && export HOME=/tmp/warm \
 && mkdir "$HOME" \
 && cd "$HOME" \
 && go mod init warm \
 && echo 'package warm' >warm_test.go \
 && go list -f '{{if .GoFiles}}import _ "{{.ImportPath}}"{{end}}' std >imports \
 && grep -Ev 'internal|vendor|runtime/(cgo|race)' imports >>warm_test.go \
 && go test . \
 && go vet . \
 && cd / \
 && rm -rf /tmp/warm \
 && find "$GOCACHE" -type f -name '*-[ad]' -exec touch -d 2100-01-01 {} + \
 && chown -R agent:agent "$GOCACHE"

CMD ["bash"]
