"""Text generation with ONNX Runtime GenAI."""
