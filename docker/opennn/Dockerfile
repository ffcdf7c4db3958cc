# Compiles Fairlap's worker against the user's OpenNN, which `orchestrate build` puts into the
# context as installation/, beside the worker's sources in worker/.
ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS system
COPY common /opt/common
RUN sh /opt/common/install-system.sh ca-certificates python3 python3-venv libstdc++6 libgomp1 \
    zlib1g-dev libjpeg-dev

# A stage of its own keeps the compiler, the CA bundle and the index out of the image.
FROM system AS packages
ARG INDEX_URL
COPY requirements.txt ca-bundle.crt /tmp/
RUN CA_BUNDLE=/tmp/ca-bundle.crt sh /opt/common/install-python.sh /tmp/requirements.txt /opt/env
COPY installation /opt/installation
COPY worker /opt/workloads/opennn
RUN if [ -s /tmp/ca-bundle.crt ]; then export SSL_CERT_FILE=/tmp/ca-bundle.crt; fi; \
    /opt/env/bin/python /opt/workloads/opennn/compile.py --use-apt /opt/installation

FROM system
COPY --from=packages /opt/env /opt/env
# A shared library with CUDA loads the driver even on a CPU. The stand-in for it sorts last.
RUN echo /opt/env/lib/no-driver > /etc/ld.so.conf.d/zz-no-driver.conf && ldconfig
