# The orchestrator's container under Compose. It holds only Python: Fairlap itself comes from the
# mounted checkout, so it is never stale, and start.sh installs its locked packages on first use,
# when a CA bundle on the host is within reach.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
COPY common /opt/common
# A checkout may have CRLF line ends, which sh cannot read, so scripts are run without them.
RUN sed -i 's/\r$//' /opt/common/* && \
    sh /opt/common/install-system.sh ca-certificates python3 python3-venv
ENTRYPOINT ["sh", "-c", "eval \"$(tr -d '\\r' </checkout/docker/orchestrator/start.sh)\"", "start.sh"]
