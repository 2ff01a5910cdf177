"""Running lowered agents on ONNX Runtime."""
