"""Runs exported models as docs/models.md says to, with nothing of Driftline's."""

import json

import cv2
import numpy as np
import onnxruntime


def opened(model):
    session = onnxruntime.InferenceSession(model)
    metadata = session.get_modelmeta().custom_metadata_map
    return session, {key: json.loads(value) for key, value in metadata.items()}


def classify(model, frame, boxes):
    """Each box's class, and the probabilities."""
    session, meta = opened(model)
    height, width = frame.shape[:2]
    crops, geometry = [], []
    for x1, y1, x2, y2 in boxes:
        dx, dy = (x2 - x1) * meta["margin"], (y2 - y1) * meta["margin"]
        crop = frame[
            max(round(y1 - dy), 0) : round(y2 + dy), max(round(x1 - dx), 0) : round(x2 + dx)
        ]
        is_large = min(crop.shape[:2]) > 2 * meta["size"]
        method = cv2.INTER_AREA if is_large else cv2.INTER_LINEAR
        crop = cv2.resize(crop, (meta["size"], meta["size"]), interpolation=method)
        if meta["equalise"]:
            grey = cv2.createCLAHE(3, (2, 2)).apply(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY))
            crop = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        w, h = np.log((x2 - x1) / width), np.log((y2 - y1) / height)
        x, y = (x1 + x2) / 2 / width - 0.5, y2 / height - 0.5
        crops.append(crop)
        geometry.append([w, h, x, y, x * x, y * y, x * y, w * y, h * y])
    inputs = {"crops": np.stack(crops), "geometry": np.float32(geometry) * meta["uses_geometry"]}
    (probabilities,) = session.run(["probabilities"], inputs)
    return [meta["classes"][best] for best in probabilities.argmax(axis=1)], probabilities


def detect(model, frame, background):
    """The boxes in the frame's pixels, their scores and their names."""
    session, meta = opened(model)
    size = meta["width"], meta["height"]
    inputs = {
        name: cv2.resize(image, size, interpolation=cv2.INTER_AREA)[None]
        for name, image in (("picture", frame), ("background", background))
    }
    boxes, scores, labels = session.run(["boxes", "scores", "labels"], inputs)
    scale = (frame.shape[1] / size[0], frame.shape[0] / size[1]) * 2
    return boxes * scale, scores, [meta["classes"][label] for label in labels]
