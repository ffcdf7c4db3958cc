"""`--model FILE.onnx`."""
