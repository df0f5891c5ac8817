"""General object detectors: transformers, torchvision and users' ONNX files."""
