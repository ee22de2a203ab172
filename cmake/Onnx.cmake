# Export to ONNX.
