"""The parts of `make check-onnx-backend`, which runs ONNX files through the output check."""
