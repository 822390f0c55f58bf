"""Random ONNX models, whole or damaged, for onnx_fuzz.py."""
