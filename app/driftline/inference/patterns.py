"""Made-up pictures to test, time and calibrate models with, before any camera has been seen."""

import cv2
import numpy as np

from driftline.domain.arrays import Image

_SHAPES = 600


def dead_leaves(count: int, height: int, width: int, seed: int = 0) -> Image:
    """`count` pictures of overlapping shapes of all sizes, from dim and grey to harsh and vivid.

    They share the edge and scale statistics of photographs (Lee, Mumford and Huang, 2001), so a
    network's activations reach realistic values on them, which they do not on noise.
    """
    rng = np.random.default_rng(seed)
    pictures = np.empty((count, height, width, 3), np.uint8)
    for picture in pictures:
        light, contrast, saturation = rng.uniform((40, 30, 5), (170, 90, 45))
        picture[:] = light
        radii = np.sort(max(height, width) / 2 / rng.uniform(1, 8, _SHAPES) ** 2)[::-1]
        centres = rng.uniform((0, 0), (width, height), (_SHAPES, 2))
        greys = rng.normal(light, contrast, (_SHAPES, 1))
        colours = np.clip(greys + rng.normal(0, saturation, (_SHAPES, 3)), 0, 255).tolist()
        for index, (radius, (x, y), colour) in enumerate(zip(radii, centres, colours, strict=True)):
            if index % 2:
                cv2.circle(picture, (int(x), int(y)), int(radius), colour, -1, cv2.LINE_AA)
            else:
                corner = int(x + 2 * radius), int(y + radius)
                cv2.rectangle(picture, (int(x), int(y)), corner, colour, -1)
        picture[:] = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.3, 1.2))
    return pictures
