"""The OpenVINO contender."""

import sys

# Its lock leaves the telemetry out, but the user's own environment may hold it. This makes the
# import fail, which OpenVINO and NNCF both take in their stride.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
