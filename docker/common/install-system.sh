#!/bin/sh
# Prepares a base image, and installs the named Debian or Ubuntu packages.
set -eu
# NVIDIA's bases carry a driver library of their own, which the container toolkit prefers to an
# older one of the host's. It serves data-centre cards only: on a GeForce, CUDA ends in error 804.
rm -rf /usr/local/cuda*/compat
# Nothing comes from NVIDIA's repository, and a proxy that breaks its TLS would fail the update.
rm -f /etc/apt/sources.list.d/cuda*.list /etc/apt/sources.list.d/nvidia*.list
apt-get update -q
DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends "$@"
rm -rf /var/lib/apt/lists/*
