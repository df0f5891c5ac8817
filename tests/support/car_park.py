"""A folder of pictures of bays, some with a drawn car in them."""

import csv
import random
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from driftline.config.regions import load_regions
from driftline.media.sample.scene import SampleScene

_BAYS, _SIDE = 8, 64


@dataclass(frozen=True)
class CarPark:
    frames: Path
    truth_csv: Path
    """A regions file too."""
    start_csv: Path
    """The first three pictures' labels."""
    labels: list[list[str]]

    @property
    def regions(self):
        return load_regions(self.truth_csv)

    def label_of(self, question):
        return self.labels[question.frame % len(self.labels)][round(question.box[0] / _SIDE)]


def car_park(folder, pictures=12):
    scene, draw, frames = SampleScene(condition="day"), random.Random(0), folder / "bays"
    frames.mkdir()
    views = (scene.render(time_s) for time_s in range(0, 60, 3))
    cars = [
        cv2.resize(view.rgb[y1:y2, x1:x2], (_SIDE, _SIDE))
        for view in views
        for x1, y1, x2, y2 in view.truth.boxes[view.truth.visible == 1].astype(int)
    ]
    rows, labels = [], []
    for index in range(pictures):
        picture = np.random.default_rng(index).integers(
            70, 110, (_SIDE, _BAYS * _SIDE, 3), np.uint8
        )
        labels.append(draw.sample(["free", "occupied"] * (_BAYS // 2), _BAYS))
        for bay, label in enumerate(labels[-1]):
            if label == "occupied":
                picture[:, bay * _SIDE : (bay + 1) * _SIDE] = draw.choice(cars)
            rows.append([f"{index}.png", bay, bay * _SIDE, 0, _SIDE, _SIDE, label])
        cv2.imwrite(str(frames / f"{index}.png"), picture)
    for name, some in (("truth.csv", rows), ("start.csv", rows[: 3 * _BAYS])):
        with (folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([["image", "bay", "x", "y", "w", "h", "label"], *some])
    return CarPark(frames, folder / "truth.csv", folder / "start.csv", labels)
