"""Cheap descriptions of a picture, for telling how far it is from others."""

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Image


def lighting_of(picture: Image) -> Floats:
    """The scene's light: its mean colour in each of 8 × 8 cells."""
    return (
        cv2.resize(picture, (8, 8), interpolation=cv2.INTER_AREA).astype(np.float32).reshape(-1, 3)
    )


def lighting_distances(lighting: Floats, others: Floats) -> Floats:
    """In grey levels. The median over cells ignores a lorry that fills a third of the picture."""
    gaps = np.abs(others - lighting)
    # Written out, since `max` and `median` are slow on such short axes.
    cells = np.sort(np.maximum(np.maximum(gaps[..., 0], gaps[..., 1]), gaps[..., 2]))
    middle = cells.shape[-1] // 2
    return np.asarray((cells[..., middle - 1] + cells[..., middle]) / 2)


def describe(lighting: Floats) -> str:
    brightness = float(lighting.mean())
    light = "dark" if brightness < 60 else "dim" if brightness < 90 else "bright"
    colourless = float((lighting.max(axis=1) - lighting.min(axis=1)).mean()) < 3
    return f"{light}, no colour" if colourless else light


def embed(picture: Image) -> Floats:
    """A unit vector for what is in the picture, and where."""
    cells = cv2.resize(picture, (16, 16), interpolation=cv2.INTER_AREA).astype(np.float32) - 110
    return unit(cells.ravel())


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6))


def novelty(vectors: Floats, known: Floats) -> Floats:
    """Each unit vector's cosine distance from the nearest that is known; 1 if none is."""
    if not len(known):
        return np.ones(len(vectors), np.float32)
    return np.asarray(1 - (vectors @ known.T).max(axis=1))
