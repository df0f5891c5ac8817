"""General object detectors: transformers, torchvision and YOLO-style ONNX files."""
