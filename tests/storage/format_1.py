"""A data folder in format 1. It uses none of Driftline's code, and never changes.

The rows are in `format_1.sql`. The blobs are seeded noise in the layouts of release 0.1.
"""

import io
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import safetensors.numpy

BANK, DETECTOR, CLASSIFIER = "b" * 32, "d" * 32, "e" * 32
MADE_AT = 1_700_000_000
CLASSES = ("car", "truck", "bus", "van")
DIMS = (128, 256, 512)

_PLACES = 9
_CONVOLUTIONS = {
    "appearance": (32, 3, 4, 4),
    "change": (32, 3, 4, 4),
    "stem.2.0": (48, 32, 3, 3),
    "fine.0": (48, 48, 3, 3),
    "down.0": (64, 48, 3, 3),
    "near.0": (64, 64, 3, 3),
    "far.0": (64, 64, 3, 3),
    "up.0.0": (48, 64, 1, 1),
    "mix.0": (48, 48, 3, 3),
    "head": (5, 48, 1, 1),
}
_NORMS = {
    "stem.0": 32,
    **dict.fromkeys(("stem.2.1", "fine.1", "up.0.1", "mix.1"), 48),
    **dict.fromkeys(("down.1", "near.1", "far.1"), 64),
}
_CORRECTED = {
    "0.0.conv1": (256, 3, 3),
    "0.0.conv2": (512, 3, 3),
    "0.0.downsample.0": (256, 1, 1),
    "0.1.conv1": (512, 3, 3),
    "0.1.conv2": (512, 3, 3),
}


def build(folder):
    """Returns the blobs that it wrote, by key."""
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / "driftline.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.executescript(f"BEGIN; {Path(__file__).with_suffix('.sql').read_text()} COMMIT;")
    makers = {
        **dict.fromkeys((f"weights/{DETECTOR}/{n}.bin" for n in (2, 3, 4, 5)), _student),
        f"weights/{CLASSIFIER}/1.bin": lambda rng: _heads(rng, tuned=False),
        f"weights/{CLASSIFIER}/2.bin": lambda rng: _heads(rng, tuned=True),
        f"crops/{CLASSIFIER}.npz": _crop_pool,
        f"replay/{DETECTOR}/1/whole.npz": lambda rng: _frame_example(rng, ()),
        f"replay/{DETECTOR}/2/part.npz": lambda rng: _frame_example(rng, (0.0, 0.0, 200.0, 160.0)),
        **dict.fromkeys(("conditions/day.jpg", "conditions/night.jpg"), _small_picture),
        **dict.fromkeys((f"frames/{n}.jpg" for n in ("a", "a-background", "b", "c")), _picture),
    }
    blobs = {k: make(np.random.RandomState(zlib.crc32(k.encode()))) for k, make in makers.items()}
    for key, data in blobs.items():
        (folder / "blobs" / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / "blobs" / key).write_bytes(data)
    return blobs


def _noise(rng, *shape):
    return rng.normal(0, 0.02, shape).astype(np.float32)


def _picture(rng, size=(640, 360)):
    pixels = cv2.resize(rng.randint(0, 256, (6, 8, 3), np.uint8), size)
    return cv2.imencode(".jpg", pixels)[1].tobytes()


def _small_picture(rng):
    return _picture(rng, (432, 240))


def _npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def _student(rng):
    weights = {f"{name}.weight": _noise(rng, *shape) for name, shape in _CONVOLUTIONS.items()}
    weights["head.bias"] = np.array([-3, 0, 0, 1, 1], np.float32)
    for name, width in _NORMS.items():
        for part, mean in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            weights[f"{name}.{part}"] = _noise(rng, width) + mean
        weights[f"{name}.num_batches_tracked"] = np.array(184, np.int64)
    return safetensors.numpy.save(weights)


def _heads(rng, *, tuned):
    rows, block = [dim + _PLACES for dim in (*DIMS, *DIMS[-1:] * tuned)], {}
    for name, shape in _CORRECTED.items():
        block[f"{name}.correction.0.weight"] = _noise(rng, 8, *shape)
        block[f"{name}.correction.1.weight"] = _noise(rng, 512, 8, 1, 1)
    return _npz(
        classes=np.array(CLASSES),
        matrices=_noise(rng, sum(rows), len(CLASSES)),
        rows=rows,
        biases=_noise(rng, len(rows), len(CLASSES)),
        block=np.frombuffer(safetensors.numpy.save(block) if tuned else b"", np.uint8),
    )


def _crop_pool(rng):
    crops = [_picture(rng, (64, 64)) for _ in range(3)]
    return _npz(
        crops=np.frombuffer(b"".join(crops), np.uint8),
        crop_ends=np.cumsum([len(crop) for crop in crops]),
        features=_noise(rng, 3, sum(DIMS)).astype(np.float16),
        dims=DIMS,
        places=_noise(rng, 3, _PLACES),
        labels=np.array(["car", "bus", "truck"]),
        weights=[1.0, 0.5, 1.0],
        conditions=[1, 2, 1],
        samples=[0, 0, 1],
        held_out=[False, False, True],
    )


def _frame_example(rng, region):
    return _npz(
        picture=np.frombuffer(_small_picture(rng), np.uint8),
        background=np.frombuffer(_small_picture(rng), np.uint8),
        size=(432, 240),
        embedding=_noise(rng, 768),
        boxes=np.array([[20, 30, 80, 70], [100, 90, 150, 130]], np.float32),
        scores=np.array([0.95, 0.7], np.float32),
        labels=np.array([0, 0]),
        reported=[True, False],
        sure=[True, False],
        kinds=np.array([[0.9, 0.1, 0], [0.2, 0.8, 0]], np.float32),
        region=np.array(region),
    )
