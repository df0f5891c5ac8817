"""`driftline bench serving`: ResNet-18 through the inference protocol, and a flood of requests."""
