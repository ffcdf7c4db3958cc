"""The ONNX Runtime contender."""
