"""Users' own detectors, as ONNX files."""
