# The orchestrator's container under Compose. It holds only Python: Fairlap itself comes from the
# mounted checkout, so it is never stale, and start.sh installs its locked packages on first use,
# when a CA bundle on the host is within reach.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
COPY common /opt/common
RUN sh /opt/common/install-system.sh ca-certificates python3 python3-venv
ENTRYPOINT ["sh", "/checkout/docker/orchestrator/start.sh"]
