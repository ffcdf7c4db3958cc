# The image of every framework and contender that has no Dockerfile of its own, and of the probe.
#
# `orchestrate build` supplies the build context: common/, the chosen lock as requirements.txt, and
# ca-bundle.crt, which is empty unless the user gave one. It also supplies these arguments:
#   BASE_IMAGE       the base image, pinned by digest
#   INDEX_URL        a mirror of the package index, if the user named one
#   SYSTEM_PACKAGES  further apt packages, from `image.system_packages` in the manifest
#   IMPORTS          Python modules that must be importable, from `image.imports` in the manifest
ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS system
COPY common /opt/common
ARG SYSTEM_PACKAGES=""
RUN sh /opt/common/install-system.sh ca-certificates python3 python3-venv ${SYSTEM_PACKAGES}

# A separate stage keeps the CA bundle and the index's address out of the image and its history.
FROM system AS packages
ARG INDEX_URL
COPY requirements.txt ca-bundle.crt /tmp/
RUN CA_BUNDLE=/tmp/ca-bundle.crt sh /opt/common/install-python.sh /tmp/requirements.txt /opt/env

FROM system
COPY --from=packages /opt/env /opt/env
# Without this, ONNX Runtime would send telemetry from any image that holds it.
ENV ORT_DISABLE_TELEMETRY=1
ARG IMPORTS=numpy
RUN /opt/env/bin/python -c "import ${IMPORTS}"
