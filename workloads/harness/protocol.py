"""The version of the worker protocol that this harness speaks. See docs/protocol.md."""

PROTOCOL_VERSION = 2


class ProtocolError(Exception):
    """The job is written in a version of the protocol that this harness cannot follow."""


def check_version(job_version: int) -> None:
    if job_version > PROTOCOL_VERSION:
        raise ProtocolError(
            f"the job uses version {job_version} of the worker protocol, but this worker speaks "
            f"only up to version {PROTOCOL_VERSION}; use the workloads/ folder that came with this "
            "Fairlap"
        )
