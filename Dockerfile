FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -tags=kustomize_disable_go_plugin_support -trimpath -ldflags=-s -o /reconciler ./cmd/reconciler

FROM mambaorg/micromamba:2 AS programs
RUN micromamba create -y -p /tmp/programs --override-channels -c conda-forge opentofu=1.11 go-sops=3

FROM debian:trixie-slim
# OpenTofu fetches modules with git.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git openssh-client && rm -r /var/lib/apt/lists
COPY --from=programs /tmp/programs/bin/tofu /tmp/programs/bin/sops /usr/local/bin/
COPY --from=build /reconciler /usr/local/bin/
RUN useradd --uid 65532 --home-dir /tmp reconciler
USER 65532
ENTRYPOINT ["reconciler"]
