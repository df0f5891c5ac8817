"""Small ONNX models in Triton's layout, written without torch."""

import numpy as np
import onnx
import onnxruntime as ort
from onnx import parser

_HEAD = '<ir_version: 8, opset_import: ["" : 17]>\n'
_WEIGHTS = ", ".join(f"{w:.3f}" for w in np.random.default_rng(0).normal(size=4 * 3 * 3 * 3))

CONV = f"""
conv (float[N, 3, H, W] pixels) => (float[N, 4, H, W] maps, float[N, 4] scores)
<float[4, 3, 3, 3] w = {{{_WEIGHTS}}}> {{
    maps = Conv <pads = [1, 1, 1, 1]> (pixels, w)
    scores = ReduceMean <axes = [2, 3], keepdims = 0> (maps)
}}"""

LOOKUP = """
lookup (int64[N] index) => (float[N] value) <float[3] table = {10, 20, 30}> {
    value = Gather (table, index)
}"""
"""Fails on an index above 2, which no check of shapes can foresee."""

SPIN = """
spin (int64[1] turns) => (float[1] total) <int64[2] side = {256, 256}> {
    start = ConstantOfShape <value = float[1] {0.00390625}> (side)
    count = Squeeze (turns)
    end = Loop (count, "", start) <body = turn (int64 n, bool go, float[256, 256] a)
        => (bool more, float[256, 256] b) { more = Identity (go)  b = MatMul (a, a) }>
    row = ReduceSum <keepdims = 0> (end)
    total = Reshape (row, one)
}""".replace("{256, 256}>", "{256, 256}, int64[1] one = {1}>")
"""Takes about half a millisecond a turn."""


def echo(*kinds):
    """A model that gives back an input of each of these ONNX types."""
    inputs = ", ".join(f"{kind}[N, M] in_{kind}" for kind in kinds)
    nodes = " ".join(f"out_{kind} = Identity (in_{kind})" for kind in kinds)
    return f"echo ({inputs}) => ({inputs.replace(' in_', ' out_')}) {{ {nodes} }}"


def add_model(repository, name, graph, config=None, versions=(1,), config_name="config.pbtxt"):
    folder = repository / name
    for version in versions:
        (folder / str(version)).mkdir(parents=True, exist_ok=True)
        onnx.save(parser.parse_model(_HEAD + graph), folder / str(version) / "model.onnx")
    if config is not None:
        (folder / config_name).write_text(config)
    return folder


def onnx_runtime_says(graph, **inputs):
    session = ort.InferenceSession(parser.parse_model(_HEAD + graph).SerializeToString())
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))
