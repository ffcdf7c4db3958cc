"""The parts of `make check-onnx`, which runs many ONNX files through the output check."""
