"""NVIDIA GPUs. Unverified: this code has not yet run on one. See docs/gpu.md."""
