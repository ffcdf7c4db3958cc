#!/bin/sh
# Installs the orchestrator's locked packages into the cache volume, once, and starts it.
set -eu
lock=/checkout/docker/orchestrator/requirements.txt
environment=/cache/orchestrator-$( (cat $lock && python3 --version) | sha256sum | cut -c1-12)

# A variable that Compose passes on may be empty, which some programs do not take for unset.
# An empty CUDA_VISIBLE_DEVICES means "no GPU", and stays.
for name in $(env | sed -n '/^CUDA_/d; s/^\([A-Za-z_]*\)=$/\1/p'); do unset "$name"; done
export PYTHONPATH=/checkout PYTHONDONTWRITEBYTECODE=1

install() {
    echo "Installing the orchestrator's packages (once, about a minute)."
    bundle=
    if [ -n "${FAIRLAP_CA_BUNDLE:-}" ]; then
        bundle=$(python3 -m orchestrator.cli.compose_paths "$FAIRLAP_CA_BUNDLE")
    fi
    if ! CA_BUNDLE=$bundle INDEX_URL=${FAIRLAP_INDEX_URL:-} \
        sh /opt/common/install-python.sh $lock "$environment" >/tmp/install.log 2>&1; then
        sed 's#://[^/@ ]*@#://#g' /tmp/install.log | tail -n 5
        echo "Error: that failed. Behind a proxy or without a bridge, set FAIRLAP_CA_BUNDLE," \
            "https_proxy or FAIRLAP_BUILD_NETWORK=host."
        exit 1
    fi
    touch "$environment/whole"
}

(
    flock 9
    [ -e "$environment/whole" ] || install >&2
) 9>/cache/install.lock
exec "$environment/bin/python" -m orchestrator.cli.compose "$@"
