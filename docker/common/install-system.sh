#!/bin/sh
# Installs the named Debian or Ubuntu packages.
set -eu
# Nothing comes from NVIDIA's repository, and a proxy that breaks its TLS would fail the update.
rm -f /etc/apt/sources.list.d/cuda*.list /etc/apt/sources.list.d/nvidia*.list
apt-get update -q
DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends "$@"
rm -rf /var/lib/apt/lists/*
