"""Tells an export's layout from its outputs for a made-up picture, or says why it has none."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from driftline.domain.detector_classes import COCO, COCO_BY_ID
from driftline.inference.backends.interface import Array
from driftline.inference.detectors.onnx_files.layouts import Layout, Shape, grid_of, is_whole

ORIENTED = (
    "gives oriented boxes, and Driftline follows upright ones. "
    "Use a model that was trained for the task `detect`."
)
MOST_LISTED = 1000  # No model lists more objects, and a grid of the usual size has more cells.
_ANCHORS = 3  # For each cell, in YOLOv5 and v7.


class UnreadableError(Exception):
    """The cause and the fix, in words that follow the file's name."""


@dataclass(frozen=True, slots=True)
class Recognised:
    layout: Layout
    classes: tuple[str, ...]
    outputs: tuple[int, ...] = (0,)
    """Which of the file's outputs the layout reads, in its order."""


def recognise(
    outputs: Mapping[str, Array], shape: Shape, classes: tuple[str, ...], task: str | None
) -> Recognised:
    """`outputs` are in the file's order. `task` is from Ultralytics' metadata."""
    names = list(outputs)
    arrays = list(outputs.values())
    first = arrays[0]
    ranks = [array.ndim for array in arrays]
    if {"dets", "labels"} <= set(names) and outputs["dets"].shape[2:] == (4,):
        order = names.index("dets"), names.index("labels")
        return Recognised(Layout.RF_DETR, _by_column(outputs["labels"], classes), order)
    if {"boxes", "scores", "labels"} <= set(names) and outputs["boxes"].ndim == 3:
        _check_labels(outputs["labels"], classes)
        lists = tuple(map(names.index, ("boxes", "scores", "labels")))
        return Recognised(Layout.D_FINE, classes, lists)
    if "pred_boxes" in names and ("logits" in names or "pred_logits" in names):
        raise UnreadableError(
            "is a DETR without its pre- and post-processing, and does not say what those are. "
            "Set `source` to the hub id or the folder that it was exported from."
        )
    if ranks == [2, 3, 2, 2] and first.size == 1 and arrays[1].shape[2] == 4:
        _check_labels(arrays[3], classes)
        return Recognised(Layout.COUNTED_LISTS, classes, (0, 1, 2, 3))
    if ranks == [3, 3] and first.shape[2] == 4 and first.shape[1] == arrays[1].shape[1]:
        return Recognised(Layout.YOLO_NAS, _by_column(arrays[1], classes), (0, 1))
    if ranks == [2] and first.shape[1] == 7 and not first[:, 0].any():
        return Recognised(Layout.FLAT_LIST, classes)
    if first.ndim == 3:
        has_extras = task in ("segment", "pose")
        return Recognised(_of_table(first[0], shape, classes, has_extras), classes)
    if first.ndim > 3 and first.shape[1] > 1:
        raise UnreadableError(
            f"gives feature maps, not boxes ({_shapes(outputs)}). "
            "Export it with its last layer's decoding, which in YOLOv7 is `--grid`."
        )
    raise UnreadableError(
        f"gives {_shapes(outputs)}, which is no layout of boxes that Driftline knows. "
        "Check that it is a detector, exported in one of the ways in docs/models.md."
    )


def _of_table(table: Array, shape: Shape, classes: tuple[str, ...], has_extras: bool) -> Layout:
    """Masks and key points are extras, which follow the boxes and scores."""
    rows, columns = table.shape
    count = len(classes)
    # With few classes a list's width fits other layouts too, but their scores are not whole.
    if columns >= 6 and rows <= MOST_LISTED and is_whole(table[:, 5]):
        if columns == 6 or has_extras:
            _check_labels(table[:, 5], classes)
            return Layout.RT_DETR_LIST if _are_relative(table[:, :4]) else Layout.LIST
        if columns == 7:
            raise UnreadableError(ORIENTED)
    if columns > rows and (rows == 4 + count or (has_extras and rows > 4 + count)):
        return Layout.V8
    has_anchors = rows % _ANCHORS == 0 and grid_of(rows // _ANCHORS, shape) is not None
    if columns == 4 + count and not has_anchors:
        is_queries = rows <= MOST_LISTED and _are_relative(table[:, :4])
        return Layout.RT_DETR if is_queries else Layout.V8_ROWS
    if columns == 5 + count:
        return _of_objectness(table, shape)
    if rows == 4 + count:
        return Layout.V8
    width = min(rows, columns)
    raise UnreadableError(
        f"gives an output of shape {[1, rows, columns]}, which is no YOLO layout for {count} "
        f"classes: a detector of that shape has {width - 4}, or {width - 5} with objectness. "
        "Check `classes` in the manifest, and that it is a detection model."
    )


def _of_objectness(table: Array, shape: Shape) -> Layout:
    """YOLOX and YOLOv6 have one row for each cell, and YOLOv6's objectness is just 1."""
    if grid_of(len(table), shape) is None:
        return Layout.V5
    if (table[:, 4] == 1).all():
        return Layout.V6
    return Layout.YOLOX_DECODED if are_spread(table[:, 0], shape) else Layout.YOLOX


def are_spread(xs: Array, shape: Shape) -> bool:
    """A grid's boxes cover the input if they are in pixels. Offsets and shares stay near 0."""
    return bool(xs.mean(dtype=np.float32) > shape[1] / 8)


def _are_relative(boxes: Array) -> bool:
    """Centres and sizes that came out of a sigmoid. Corners would all be in order."""
    return bool(((boxes >= 0) & (boxes <= 1)).all() and (boxes[:, 2:] < boxes[:, :2]).any())


def _by_column(scores: Array, classes: tuple[str, ...]) -> tuple[str, ...]:
    columns = scores.shape[-1]
    if classes == COCO and columns == len(COCO_BY_ID):
        return COCO_BY_ID
    if columns != len(classes):
        raise UnreadableError(
            f"scores {columns} classes, and {len(classes)} are named. List one name for each under "
            "`classes` in the manifest. RF-DETR has a spare one, which is usually the last: "
            "call it `unused`."
        )
    return classes


def _check_labels(labels: Array, classes: tuple[str, ...]) -> None:
    if (highest := int(labels.max(initial=0))) >= len(classes):
        raise UnreadableError(
            f"has at least {highest + 1} classes, and {len(classes)} are named. "
            "List them all, in order, under `classes` in the manifest."
        )


def _shapes(outputs: Mapping[str, Array]) -> str:
    return ", ".join(f"{name} {list(array.shape)}" for name, array in outputs.items())
