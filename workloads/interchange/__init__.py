"""What is done to ONNX graphs, alike for every engine that reads them."""
