"""ONNX files that take and give what each maker's export does, and box one patch of `COLOUR`.

The patch is seen only if the picture was scaled, ordered and fitted as that maker's code does it.
"""

import io
import warnings
from dataclasses import dataclass, field

import numpy as np
import onnx
import torch
from torch import nn
from torchvision.ops import nms

from driftline.domain.manifests import DetectorManifest
from tests.support.tiny_models import ON_CPU

COLOUR = (200, 40, 90)
CLASSES = ("cat", "patch", "dog")
SCORE = 0.72
HEIGHT, WIDTH = 256, 320
_QUERIES = 30
_UNDO = {
    "rgb": lambda x: x * 255,
    "rgb-255": lambda x: x.float() / 255 * 255,
    "bgr-255": lambda x: x.flip(1),
    "imagenet": lambda x: 255 * (x * _rgb(0.229, 0.224, 0.225) + _rgb(0.485, 0.456, 0.406)),
}


def _rgb(*values):
    return torch.tensor(values).view(1, 3, 1, 1)


def _cells():
    cells = [
        (x, y, stride)
        for stride in (8, 16, 32)
        for y in range(HEIGHT // stride)
        for x in range(WIDTH // stride)
    ]
    return torch.tensor(cells, dtype=torch.float32)


def _find(rgb, fit):
    """The patch's centred box, and its score."""

    def where(colour):
        return ((rgb - _rgb(*colour)).abs().amax(1) < 12).float()

    patch, ground = where(COLOUR), where((114.0,) * 3)
    columns, rows = patch.amax(1), patch.amax(2)
    x, y = ((line.cumsum(1) == 0).float().sum(1) for line in (columns, rows))
    width, height = columns.sum(1), rows.sum(1)
    is_square = (width - height).abs() < 4
    fits = {
        "centre": is_square & (ground[:, 0, 0] == ground[:, -1, -1]),
        "corner": is_square & (ground[:, 0, 0] == 0),
        "stretch": ground.mean((1, 2)) < 0.1,
    }[fit]
    box = torch.stack([x + width / 2, y + height / 2, width, height], 1).clamp(1, WIDTH)
    return box, SCORE * (fits & (width > 20)).float()


def _among(box, score, count=None):
    """The patch in one row, and hopeless boxes all over the input in the others."""
    cells = _cells()
    others = torch.cat([(cells[:, :2] + 0.45) * cells[:, 2:], cells[:, 2:], cells[:, 2:]], 1)
    others = others.repeat(3, 1)[: count or len(cells)]
    here = (torch.arange(len(others)) == len(others) - 7).float()[:, None]
    boxes = here * box[:, None] + (1 - here) * others
    return boxes, here * score[:, None, None] * torch.tensor([0.0, 1, 0]) + 1e-4


def _corners(boxes):
    centres, sizes = boxes[..., :2], boxes[..., 2:]
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1)


def _relative(boxes):
    return (boxes / torch.tensor([WIDTH, HEIGHT] * 2)).clamp(max=1)


def _top(boxes, scores, count=_QUERIES):
    best, index = scores.flatten(1).topk(count)
    return boxes.gather(1, (index // 3)[..., None].expand(-1, -1, 4)), best, index % 3


def _table(boxes, scores, labels, *extras):
    return torch.cat([boxes, torch.stack([scores, labels.float(), *extras], 2)], 2)


def _v8(box, score):
    return torch.cat(_among(box, score), 2).transpose(1, 2)


def _objectness(box, score, count=None, objectness=0.9):
    boxes, scores = _among(box, score, count)
    return torch.cat([boxes, boxes[..., :1] * 0 + objectness, scores / objectness], 2)


def _yolox(box, score):
    rows, cells = _objectness(box, score), _cells()
    offsets = rows[..., :2] / cells[:, 2:] - cells[:, :2]
    return torch.cat([offsets, (rows[..., 2:4] / cells[:, 2:]).log(), rows[..., 4:]], 2)


def _end_to_end(box, score, extras=0):
    boxes, best, labels = _top(*_among(box, score))
    return _table(_corners(boxes), best, labels, *[best + 0.1] * extras)


def _unrolled_nms(box, score, batch=2):
    boxes, scores = _among(box, score, _QUERIES)
    scores, labels = scores.max(2)
    rows = _table(_corners(boxes), scores, labels)
    padded = torch.cat([rows, torch.zeros(batch, _QUERIES, 6)])
    lists = []
    for index in range(batch):
        each = padded[index][padded[index, :, 4] > 0.25]
        kept = each[nms(each[:, :4], each[:, 4], 0.5)]
        lists.append(torch.cat([kept, torch.zeros(_QUERIES, 6)])[:_QUERIES])
    return torch.cat([torch.stack(lists), rows * 0])[: rows.shape[0]]


def _flat(box, score, class_first):
    one = torch.ones_like(score)
    last = [one, score] if class_first else [score, one]
    rows = torch.cat([one.cumsum(0)[:, None] - 1, _corners(box), torch.stack(last, 1)], 1)
    return rows[score > 0.25]


def _counted(box, score):
    boxes, best, labels = _top(*_among(box, score))
    count = (best > 0.25).sum(1, keepdim=True)
    return count, _corners(boxes), torch.where(best > 0.25, best, -1), labels


def _nas(box, score):
    boxes, scores = _among(box, score)
    return _corners(boxes), scores


def _rt_detr(box, score):
    boxes, scores = _among(box, score, _QUERIES)
    return torch.cat([_relative(boxes), scores], 2)


def _rt_detr_list(box, score):
    boxes, best, labels = _top(*_among(box, score, _QUERIES))
    return _table(_relative(boxes), best, labels)


def _rf_detr(box, score, before=0, after=0):
    boxes, scores = _among(box, score, _QUERIES)
    logits = (scores / (1 - scores)).log()
    return _relative(boxes), nn.functional.pad(logits, (before, after), value=-9.0)


def _d_fine(box, score, sizes):
    """The patch is listed twice: it may be a dog, too."""
    boxes, scores = _among(box, score, _QUERIES)
    boxes, best, labels = _top(boxes, scores + scores.roll(1, 2) / 100)
    return labels, _corners(_relative(boxes)) * sizes.repeat(1, 2)[:, None], best


@dataclass(frozen=True)
class Export:
    head: object
    pixels: str = "rgb"
    fit: str = "centre"
    outputs: tuple = ("output0",)
    dtype: torch.dtype = torch.float32
    metadata: dict = field(default_factory=dict)
    takes_sizes: bool = False


_NAS = {"pixels": "rgb-255", "dtype": torch.uint8}
_RF_DETR = {"pixels": "imagenet", "fit": "stretch", "outputs": ("dets", "labels")}
READABLE = {
    "v8": Export(_v8),
    "v8 with masks": Export(
        lambda *found: nn.functional.pad(_v8(*found), (0, 0, 0, 32), value=-3.5),
        metadata={"task": "segment"},
    ),
    "v5": Export(lambda *found: _objectness(*found, count=3 * len(_cells()))),
    "v6": Export(lambda *found: _objectness(*found, objectness=1)),
    "v7 end-to-end": Export(lambda *found: _flat(*found, class_first=True)),
    "v10": Export(_end_to_end),
    "v10 with key points": Export(lambda *x: _end_to_end(*x, 51), metadata={"task": "pose"}),
    "nms=True": Export(_unrolled_nms, metadata={"batch": "2"}),
    "nms=True without metadata": Export(_unrolled_nms),
    "YOLOX": Export(_yolox, "bgr-255", "corner"),
    "YOLOX decoded": Export(_objectness, "bgr-255", "corner"),
    "YOLO-NAS bare": Export(_nas, outputs=("out1", "out2")),
    "YOLO-NAS scaling floats itself": Export(_nas, "rgb-255", outputs=("out1", "out2")),
    "YOLO-NAS batch": Export(_counted, outputs=("count", "b", "s", "c"), **_NAS),
    "YOLO-NAS flat": Export(lambda *found: _flat(*found, class_first=False), **_NAS),
    "RT-DETR": Export(_rt_detr, fit="stretch"),
    "RT-DETR top-k": Export(_rt_detr_list, fit="stretch"),
    "RF-DETR": Export(_rf_detr, **_RF_DETR),
    "D-FINE": Export(
        _d_fine, fit="stretch", outputs=("labels", "boxes", "scores"), takes_sizes=True
    ),
}
OTHERS = {
    "RF-DETR for COCO": Export(lambda *found: _rf_detr(*found, 12, 76), **_RF_DETR),
    "RF-DETR with a spare class": Export(lambda *found: _rf_detr(*found, 0, 1), **_RF_DETR),
    "v8 for ImageNet's pixels": Export(_v8, "imagenet"),
    "oriented": Export(lambda *found: _end_to_end(*found, 1), metadata={"task": "obb"}),
    "oriented without metadata": Export(lambda *found: _end_to_end(*found, 1)),
    "classifier": Export(lambda box, _: box, metadata={"task": "classify"}),
    "classifier without metadata": Export(lambda box, _: box),
    "v7 without its grid": Export(lambda *x: _objectness(*x).reshape(-1, 3, 20, 28, 8)),
    "v8 in logits": Export(lambda *found: _v8(*found) - 9),
    "v8 in shares": Export(lambda *found: _v8(*found) / WIDTH),
    "v8 that overflows": Export(lambda *found: (_v8(*found) - 9).log()),
    "transformers": Export(lambda *x: _rf_detr(*x)[::-1], outputs=("logits", "pred_boxes")),
}


class _Network(nn.Module):
    def __init__(self, export):
        super().__init__()
        self.export = export

    def forward(self, images, *sizes):
        export = self.export
        return export.head(*_find(_UNDO[export.pixels](images), export.fit), *sizes)


def exported(folder, name):
    """The manifest of a file that takes any batch."""
    export = (READABLE | OTHERS)[name]
    inputs = {"images": torch.zeros(1, 3, HEIGHT, WIDTH, dtype=export.dtype)}
    if export.takes_sizes:
        inputs["orig_target_sizes"] = torch.tensor([[WIDTH, HEIGHT]])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _Network(export),
            tuple(inputs.values()),
            buffer := io.BytesIO(),
            input_names=list(inputs),
            output_names=list(export.outputs),
            dynamic_axes={name: {0: "batch"} for name in inputs},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, export.metadata)
    onnx.save(model, path := folder / "model.onnx")
    return DetectorManifest("own", "onnx", str(path), WIDTH, CLASSES, instances=ON_CPU)


def picture(height, width, corner=None):
    """With a patch of 80 pixels square at that corner."""
    image = np.full((height, width, 3), 20, np.uint8)
    if corner:
        x, y = corner
        image[y : y + 80, x : x + 80] = COLOUR
    return image
