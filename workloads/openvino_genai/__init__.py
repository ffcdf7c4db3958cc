"""OpenVINO GenAI, which generates text for the OpenVINO contender."""

# Importing that package keeps OpenVINO and NNCF from loading their telemetry.
import workloads.openvino  # noqa: F401
