# For a --contender-dir that has no Dockerfile of its own.
# `orchestrate build` gives the base, pinned by digest, and the context: common/, the chosen
# lock as requirements.txt, and ca-bundle.crt, which is empty unless one was given.
ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS system
COPY common /opt/common
RUN sh /opt/common/install-system.sh ca-certificates python3 python3-venv

# A stage of its own keeps the CA bundle and the index out of the image and its history.
FROM system AS packages
ARG INDEX_URL
COPY requirements.txt ca-bundle.crt /tmp/
RUN CA_BUNDLE=/tmp/ca-bundle.crt sh /opt/common/install-python.sh /tmp/requirements.txt /opt/env

FROM system
COPY --from=packages /opt/env /opt/env
RUN /opt/env/bin/python -c "import numpy"
