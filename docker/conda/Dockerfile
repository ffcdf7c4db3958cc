# The image of a framework whose lock has packages from conda-forge beside its Python packages.
#
# It has the context and the arguments of ../contender/Dockerfile, and also conda/ and:
#   CONDA_CHANNEL    a mirror of conda-forge, if the user named one
ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS system
COPY common /opt/common
ARG SYSTEM_PACKAGES=""
RUN sh /opt/common/install-system.sh ca-certificates python3 python3-venv ${SYSTEM_PACKAGES}

# A separate stage keeps the installer, the CA bundle and the mirrors' addresses out of the image.
FROM system AS packages
ARG INDEX_URL
ARG CONDA_CHANNEL
COPY conda /opt/conda
COPY requirements.txt ca-bundle.crt /tmp/
ENV CA_BUNDLE=/tmp/ca-bundle.crt
RUN sh /opt/common/install-python.sh /tmp/requirements.txt /opt/env
RUN sh /opt/common/install-python.sh /opt/conda/requirements.txt /opt/installer
RUN if [ -s "$CA_BUNDLE" ]; then export SSL_CERT_FILE="$CA_BUNDLE"; fi \
    && /opt/installer/bin/python /opt/conda/packages.py install /tmp/requirements.txt /opt/env/conda

FROM system
COPY --from=packages /opt/env /opt/env
ARG IMPORTS=numpy
RUN /opt/env/bin/python -c "import ${IMPORTS}"
