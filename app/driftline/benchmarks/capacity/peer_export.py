"""Has Ultralytics export YOLO11n for OpenVINO in int8, in an environment of its own.

It is AGPL, so it is never imported here. The weights are random, which changes no timing.
"""

import os
import subprocess
from pathlib import Path

import numpy as np

from driftline.domain.errors import ConfigError
from driftline.inference.patterns import dead_leaves

SIDES = (320, 640)

# The quantisation is that of Ultralytics' own exporter, which would download a data set for it.
_SCRIPT = """
import sys, nncf, numpy, openvino, torch
from ultralytics import YOLO

side, out = int(sys.argv[1]), sys.argv[2]
model = YOLO("yolo11n.yaml")
pictures = numpy.load("pictures.npy").transpose(0, 3, 1, 2).astype("float32") / 255
# Untrained, its signal dies out, and the quantiser would leave most layers alone.
for layer in model.model.modules():
    if isinstance(layer, torch.nn.BatchNorm2d):
        layer.momentum = 1.0
with torch.no_grad():
    model.model.train()(torch.from_numpy(pictures).contiguous())
graph = openvino.Core().read_model(model.export(format="onnx", imgsz=side, simplify=False))
head = [f".*model.23/{name}.*" for name in ("Add", "Sub", "Mul", "Div", "dfl")]
kept = nncf.IgnoredScope(patterns=head, types=["Sigmoid"], validate=False)
data = nncf.Dataset([picture[None] for picture in pictures])
graph = nncf.quantize(graph, data, preset=nncf.QuantizationPreset.MIXED, ignored_scope=kept)
openvino.save_model(graph, out, compress_to_fp16=False)
"""
_QUIET = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "NNCF_CI": "1", "CI": "true"}


def peer_models(folder: Path, python: Path | None) -> dict[int, Path]:
    """By input size. Those in `folder` already, and with `python` the rest."""
    models = {side: folder / f"yolo11n-{side}.xml" for side in SIDES}
    for side, path in models.items():
        if python and not path.exists():
            _export(python, side, path)
    return {side: path for side, path in models.items() if path.exists()}


def _export(python: Path, side: int, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path.parent / "pictures.npy", dead_leaves(4, side, side))
    settings = {**os.environ, **_QUIET, "YOLO_CONFIG_DIR": str(path.parent)}
    command = [str(python.absolute()), "-c", _SCRIPT, str(side), path.name]
    try:
        done = subprocess.run(
            command, cwd=path.parent, env=settings, capture_output=True, text=True, check=False
        )
    except OSError as error:
        raise ConfigError(f"Cannot run {python}: {error.strerror}. Check --peer-python.") from None
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise ConfigError(
            f"The peer's export failed: {cause}. Install ultralytics, nncf, onnx and openvino "
            f"for {python}."
        )
