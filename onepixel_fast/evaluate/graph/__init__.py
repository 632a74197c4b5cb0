"""Reading, simplifying and writing ONNX graphs."""
