"""The OpenVINO contender."""

import sys

# The lock leaves the telemetry package out, but a user's own environment may have it. This makes
# its import fail, which both OpenVINO and NNCF tolerate.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
