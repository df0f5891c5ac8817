"""Verifies the CUDA path on a bare machine: `python3 -m driftline.benchmarks.cuda_check`.

It may import only torch, torchvision, transformers, NumPy, cuda-bindings, OpenCV and what they
depend on. Its test hides every other package.
"""
