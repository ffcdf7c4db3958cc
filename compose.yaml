# `docker compose up` runs the main job. docs/environments.md has the options.
# The orchestrator reserves no GPU: it starts each worker beside itself, with one if there is one.
name: fairlap

services:
  orchestrator:
    image: fairlap-orchestrator
    pull_policy: build
    build:
      context: docker
      dockerfile: orchestrator/Dockerfile
      network: ${FAIRLAP_BUILD_NETWORK:-default}
      args:
        BASE_IMAGE: ${FAIRLAP_ORCHESTRATOR_BASE_IMAGE:-${FAIRLAP_BASE_IMAGE:-ubuntu:24.04@sha256:73b999393d07f2bf65a40373778a44dc9a6d54ad7718d29247d8ff9413c4d6a8}}
        http_proxy: ${http_proxy:-${HTTP_PROXY:-}}
        https_proxy: ${https_proxy:-${HTTPS_PROXY:-}}
        no_proxy: ${no_proxy:-${NO_PROXY:-}}
    network_mode: ${FAIRLAP_BUILD_NETWORK:-bridge}
    # Time to remove the workers, which Compose knows nothing of.
    stop_grace_period: 1m
    # Without it SELinux keeps the container from the engine's socket.
    security_opt: [label=disable]
    volumes:
      # Writable, because under Docker Desktop results can reach the checkout in no other way.
      - .:/checkout
      # For the engine's socket, results, and host paths in options. All but the first steps run
      # as the checkout's owner.
      - /:/host
      # For an engine whose socket is not under that root.
      - ${FAIRLAP_ENGINE_SOCKET:-/dev/null}:/run/engine.sock
      - cache:/cache
    environment:
      FAIRLAP_HOST_ROOT: /host
      FAIRLAP_HOST_HOME: ${HOME:-}
      FAIRLAP_START_FOLDER: ${PWD:-}
      FAIRLAP_CACHE_DIR: /cache/home
      FAIRLAP_ARGS:
      FAIRLAP_OPENNN:
      FAIRLAP_CONDA_CHANNEL:
      FAIRLAP_BASE_IMAGE:
      FAIRLAP_BUILD_NETWORK:
      FAIRLAP_CA_BUNDLE:
      FAIRLAP_CHARTS:
      FAIRLAP_INDEX_URL:
      FAIRLAP_LOCK_DIR:
      CUDA_VISIBLE_DEVICES:
      CMAKE_PREFIX_PATH:
      CONDA_PREFIX:
      DOCKER_HOST:
      XDG_RUNTIME_DIR:
      HF_TOKEN:
      HF_ENDPOINT:
      HF_HUB_OFFLINE:
      HF_HUB_DISABLE_XET:
      HF_HUB_ETAG_TIMEOUT:
      HF_HUB_DOWNLOAD_TIMEOUT:
      http_proxy: ${http_proxy:-${HTTP_PROXY:-}}
      https_proxy: ${https_proxy:-${HTTPS_PROXY:-}}
      no_proxy: ${no_proxy:-${NO_PROXY:-}}

volumes:
  cache:
