"""The real detect stage on a painted yard, with a teacher and a student that a test scripts.

The ground is grey and each kind of thing has a faint tint, by which both find it in any picture.
"""

from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np

from driftline.camera.cutouts import Cutout
from driftline.camera.detect_stage import DetectRunner
from driftline.camera.guidance import Guidance
from driftline.camera.inbox import Inbox, InstallStudent
from driftline.camera.teacher_rung import Grant
from driftline.config.pipelines import load_pipeline
from driftline.domain.detections import Detections, Proposals
from driftline.domain.frames import Frame
from driftline.domain.results import Standing
from driftline.inference.student import input_size
from driftline.media.pictures import ArrayPicture

STAGE = load_pipeline("surveillance").detect
VEHICLE, PERSON = map(STAGE.labels.index, ("vehicle", "person"))
CLASSES = ("person", "car", "truck", "bus", "dog")
_TINTS = {"person": (8, 0, 0), "car": (0, 0, 8), "dog": (0, 8, 0), "shadow": (0, 0, 0)}


@cache
def texture(seed, level, spread):
    cells = np.random.default_rng(seed).uniform(level - spread, level + spread, (12, 12))
    return cells.astype(np.float32)


@dataclass
class Thing:
    """`path` is (second, x of its middle, y of its feet, height) at each turn, while in view."""

    kind: str
    path: list
    level: int = 50
    aspect: float = 0.4

    def paint(self, rgb, time_s):
        times, *columns = zip(*self.path, strict=True)
        if not times[0] <= time_s <= times[-1]:
            return
        x, y, height = (np.interp(time_s, times, column) for column in columns)
        size = round(height * self.aspect), round(height)
        grey = cv2.resize(texture(len(self.kind), self.level, 35), size).astype(np.uint8)
        left, top = round(x - size[0] / 2), round(y - height)
        sprite = (grey[..., None] + np.uint8(_TINTS[self.kind]))[max(-top, 0) :, max(-left, 0) :]
        place = rgb[max(top, 0) :, max(left, 0) :][: len(sprite), : sprite.shape[1]]
        place[:] = sprite[: len(place), : place.shape[1]]


def walker(from_s, seconds=6.0, kind="person", **looks):
    return Thing(kind, [(from_s, 0, 300, 120), (from_s + seconds, 640, 300, 120)], **looks)


def boxes_of(image, kind):
    tint = image.astype(np.int16) - image.min(axis=2, keepdims=True)
    mask = tint[..., np.argmax(_TINTS[kind])] >= 5
    _, _, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return [(x, y, x + w, y + h) for x, y, w, h, area in stats[1:] if area >= 20]


@dataclass
class Teacher:
    """Each reading maps a kind of thing to the class and score that it is given."""

    passes: dict = field(default_factory=lambda: {x: (x, 0.99) for x in ("person", "car", "dog")})
    close_ups: dict | None = None
    calls: int = 0

    def detect(self, images, side):
        (image,) = images
        self.calls += 1
        is_close_up = abs(image.shape[0] - image.shape[1]) < 3
        reading = self.close_ups if is_close_up and self.close_ups is not None else self.passes
        found = [(box, *said) for kind, said in reading.items() for box in boxes_of(image, kind)]
        scores = np.zeros((len(found), len(CLASSES)), np.float32)
        for row, (_, name, score) in enumerate(found):
            scores[row, CLASSES.index(name)] = score
        boxes = np.array([box for box, _, _ in found], np.float32).reshape(-1, 4)
        return [Proposals(boxes, scores, CLASSES)]


@dataclass
class Student:
    """`sees` maps a kind of thing to the label that it is given."""

    sees: dict
    size: tuple = input_size(640, 360)

    def detect(self, picture, background):
        found = [(box, label) for k, label in self.sees.items() for box in boxes_of(picture, k)]
        return Detections.untracked(
            np.array([box for box, _ in found], np.float32).reshape(-1, 4),
            np.full(len(found), 0.8, np.float32),
            np.array([label for _, label in found], np.int64),
        )


def watch(
    things,
    seconds,
    *,
    fps=5,
    teacher=None,
    student=None,
    trusted=(),
    trusted_until_s=np.inf,
    told=None,
    side=STAGE.model.size,
    size=lambda time_s: (640, 360),
    light=lambda time_s: 0,
    is_granted=lambda time_s: True,
    has_time=lambda time_s: True,
    is_damaged=lambda time_s: False,
    is_sent=lambda time_s: True,
    message=lambda seen: None,
):
    """What the stage makes of each frame. `told` is the rest of its guidance."""
    teacher = teacher or Teacher()
    installed = [InstallStudent(STAGE.name, student, "v1")] if student else []
    inbox = Inbox(installed)
    runner = DetectRunner(STAGE, None, inbox.open(STAGE.name), None)
    seen = []
    for index in range(round(seconds * fps)):
        if not is_sent(time_s := index / fps):
            continue
        rgb = cv2.add(painted(things, time_s, size(time_s)), np.full(4, float(light(time_s))))
        frame = Frame(index, time_s, 0, ArrayPicture(rgb), damaged=is_damaged(time_s))
        labels = trusted if time_s < trusted_until_s else ()
        guidance = Guidance(frozenset(labels), has_teacher=True, **told or {})
        finish_by_ns = None if has_time(time_s) else 0
        grant = Grant(teacher.detect, side, finish_by_ns) if is_granted(time_s) else None
        taught = None
        if guidance.is_direct:
            whole = Cutout.of(frame, (0, 0, *size(time_s)), side)
            taught = whole.labels(grant.ask(whole), STAGE)
        seen.append(runner.run(frame, guidance, grant, taught))
        if posted := message(seen):
            inbox.post(posted)
    return seen


def painted(things, time_s, size=(640, 360)):
    rgb = _ground(size).copy()
    for thing in things:
        thing.paint(rgb, time_s)
    return rgb


def sightings(seen, label, standing=None):
    """The time and track of each."""
    return [
        (each.frame.time_s, int(each.found.tracks[row]))
        for each in seen
        for row in np.flatnonzero(each.found.labels == label)
        if standing in (None, each.standings[row])
    ]


def confirmed_s(seen, label=PERSON):
    """When one was first confirmed. Infinite if none was."""
    return min((time_s for time_s, _ in sightings(seen, label, Standing.CONFIRMED)), default=np.inf)


@cache
def _ground(size):
    return np.dstack([cv2.resize(texture(0, 130, 25), size).astype(np.uint8)] * 3)
