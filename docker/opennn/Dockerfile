# Compiles Fairlap's worker against the user's installation of OpenNN, which `orchestrate build`
# puts into the context as installation/, beside the worker's sources in worker/.
ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS system
COPY common /opt/common
RUN sh /opt/common/install-system.sh ca-certificates python3 python3-venv g++ \
    zlib1g-dev libjpeg-dev libtbb-dev
# A CUDA installation links the driver. The stub stands in while building and on a host without a
# GPU; it sorts last, so the real driver wins wherever one is attached.
RUN stub=/usr/local/cuda/lib64/stubs/libcuda.so; if [ -e $stub ]; then \
    mkdir /opt/stub && cp $stub /opt/stub/libcuda.so.1 && \
    echo /opt/stub > /etc/ld.so.conf.d/zz-stub.conf && ldconfig; fi

# A stage of its own keeps the CA bundle and the index out of the image and its history.
FROM system AS packages
ARG INDEX_URL
COPY requirements.txt ca-bundle.crt /tmp/
RUN CA_BUNDLE=/tmp/ca-bundle.crt sh /opt/common/install-python.sh /tmp/requirements.txt /opt/env

FROM system
COPY --from=packages /opt/env /opt/env
COPY installation /opt/installation
COPY worker /opt/worker
RUN /opt/env/bin/python /opt/worker/compile.py /opt/installation
