"""DETR (Carion et al., 2020) as an ONNX graph, written straight from its safetensors file.

DETR is the default teacher, and a new site learns nothing until it answers. Importing transformers
and tracing the model takes several times as long as this, and three times the memory. Tests hold
the two to the same outputs. Any checkpoint that differs from what is written here is traced.
"""

from pathlib import Path

import numpy as np
from onnx import TensorProto

from driftline.inference.backends.graph_builder import GraphBuilder
from driftline.inference.detectors.hub_config import DETR_BACKBONE, class_names, normalisation
from driftline.inference.hub import CONFIG, WEIGHTS, read_json
from driftline.inference.resnet_graph import Checkpoint, ResNetWriter, normalised

_EPSILON = 1e-5
_TEMPERATURE = 10_000


def write_detr_graph(folder: Path, path: Path) -> None:
    """From N × H × W × 3 bytes to each query's scores and box, as `QueryCodec` expects."""
    with path.with_suffix(".weights").open("wb") as weights:
        path.write_bytes(_Detr(folder, GraphBuilder(weights)).build())


class _Detr:
    def __init__(self, folder: Path, builder: GraphBuilder) -> None:
        self.folder = folder
        self.config = read_json(folder / CONFIG)
        self.weights = Checkpoint(folder / WEIGHTS)
        self.get = self.weights.get
        self.numbered = self.weights.numbered
        self.op = builder
        self.queries = self.get("model.query_position_embeddings.weight")
        self.width = self.queries.shape[1]

    def build(self) -> bytes:
        op = self.op
        x = op.input("images", np.uint8, ["batch", "height", "width", 3])
        x = normalised(op, x, *normalisation(self.folder))
        *_, x = ResNetWriter(op, self.weights, f"{DETR_BACKBONE}.").stages(x)
        x = op("Conv", x, *(self.get(f"model.input_projection.{p}") for p in ("weight", "bias")))
        tokens = op("Transpose", op("Reshape", x, np.array([0, self.width, -1])), perm=[0, 2, 1])
        places = self.sine_positions(x)
        found = self.decoder(self.encoder(tokens, places), places)

        classes = len(class_names(self.folder))
        chances = op("Softmax", self.linear(found, "class_labels_classifier"), axis=-1)
        scores = op("Slice", chances, np.array([0]), np.array([classes]), np.array([2]))
        *hidden, last = self.numbered("bbox_predictor.layers", "weight")
        for layer in hidden:
            found = op("Relu", self.linear(found, layer))
        boxes = op("Sigmoid", self.linear(found, last))
        count = len(self.queries)
        return op.finish({scores: ["batch", count, classes], boxes: ["batch", count, 4]})

    def sine_positions(self, features: str) -> str:
        """1 × positions × width: the row's waves in the first half, the column's in the second."""
        op = self.op
        half = self.width // 2
        rates = 2 * np.pi / _TEMPERATURE ** (np.arange(half) // 2 * 2 / half)
        phases = np.arange(half) % 2 * np.pi / 2  # Every second wave is a cosine.
        one = np.array(1.0)
        nothing = np.zeros(half)
        angles = []
        for axis, layout, axis_rates in (
            (2, [-1, 1, 1], np.concatenate([rates, nothing])),
            (3, [1, -1, 1], np.concatenate([nothing, rates])),
        ):
            length = op("Gather", op("Shape", features), np.array(axis))
            length = op("Cast", length, to=TensorProto.FLOAT)
            steps = op("Div", op("Range", one, op("Add", length, one), one), length)
            angles.append(op("Mul", op("Reshape", steps, np.array(layout)), axis_rates))
        waves = op("Sin", op("Add", op("Add", *angles), np.tile(phases, 2)))
        return op("Reshape", waves, np.array([1, -1, self.width]))

    def encoder(self, x: str, places: str) -> str:
        heads = self.config.get("encoder_attention_heads", 8)
        for layer in self.numbered("model.encoder.layers", "fc1.weight"):
            placed = self.op("Add", x, places)
            x = self.attend(x, f"{layer}.self_attn", heads, placed, placed, x)
            x = self.feed_forward(x, layer)
        return x

    def decoder(self, memory: str, places: str) -> str:
        op = self.op
        heads = self.config.get("decoder_attention_heads", 8)
        keys = op("Add", memory, places)
        queries = op("Identity", self.queries[None])
        batch = op("Shape", memory, end=1)
        x = op("ConstantOfShape", op("Concat", batch, np.array(self.queries.shape), axis=0))
        for layer in self.numbered("model.decoder.layers", "fc1.weight"):
            placed = op("Add", x, queries)
            x = self.attend(x, f"{layer}.self_attn", heads, placed, placed, x)
            x = self.attend(x, f"{layer}.encoder_attn", heads, op("Add", x, queries), keys, memory)
            x = self.feed_forward(x, layer)
        return self.layer_norm(x, "model.decoder.layernorm")

    def attend(self, x: str, name: str, heads: int, query: str, key: str, value: str) -> str:
        op = self.op
        depth = self.width // heads

        def by_head(tokens: str, order: list[int]) -> str:
            return op(
                "Transpose", op("Reshape", tokens, np.array([0, 0, heads, depth])), perm=order
            )

        query = by_head(self.linear(query, f"{name}.q_proj", depth**-0.5), [0, 2, 1, 3])
        key = by_head(self.linear(key, f"{name}.k_proj"), [0, 2, 3, 1])
        value = by_head(self.linear(value, f"{name}.v_proj"), [0, 2, 1, 3])
        mixed = op("MatMul", op("Softmax", op("MatMul", query, key), axis=-1), value)
        mixed = op(
            "Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([0, 0, self.width])
        )
        x = op("Add", x, self.linear(mixed, f"{name}.out_proj"))
        return self.layer_norm(x, f"{name}_layer_norm")

    def feed_forward(self, x: str, layer: str) -> str:
        y = self.linear(self.op("Relu", self.linear(x, f"{layer}.fc1")), f"{layer}.fc2")
        return self.layer_norm(self.op("Add", x, y), f"{layer}.final_layer_norm")

    def linear(self, x: str, name: str, scale: float = 1.0) -> str:
        product = self.op("MatMul", x, self.get(f"{name}.weight").T * scale)
        return self.op("Add", product, self.get(f"{name}.bias") * scale)

    def layer_norm(self, x: str, name: str) -> str:
        weight = self.get(f"{name}.weight")
        bias = self.get(f"{name}.bias")
        return self.op("LayerNormalization", x, weight, bias, axis=-1, epsilon=_EPSILON)
