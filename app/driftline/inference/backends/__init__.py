"""torch, ONNX Runtime and OpenVINO behind one interface."""
