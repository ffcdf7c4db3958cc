"""Operations on ONNX graphs, shared by every framework that reads ONNX."""
