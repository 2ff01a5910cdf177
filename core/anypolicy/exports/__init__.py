"""Self-contained ONNX files."""
