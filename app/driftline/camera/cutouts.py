"""The parts of a frame that the teacher is shown, and its answers back in the student's pixels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from driftline.adaptation.framing import Framing, close_up_side
from driftline.adaptation.labels import Labels, read_close_up, read_proposals, within_crop
from driftline.camera.stage_results import detail
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import Box, as_box
from driftline.domain.detections import Proposals
from driftline.domain.frames import Frame
from driftline.domain.manifests import DetectorManifest
from driftline.domain.pipeline import DetectStage
from driftline.domain.second_look import SecondLook
from driftline.inference.student import input_size

_CLOSE_UP_SHARE = 1 / 16
_CONTEXT_SHARE = 1 / 3
"""Of a tile's longer side: the least that is cut out around an object, and around mere motion."""


@dataclass(frozen=True, slots=True, eq=False)
class Cutout:
    image: Image
    side: int
    """What the teacher is to scale its longer side to."""
    _crop: Box
    _size: tuple[int, int]
    """Of the whole frame, at the scale of `image`."""
    _scale: tuple[float, float]
    """From there to the student's pixels."""

    @classmethod
    def of(cls, frame: Frame, window: Box, side: int) -> Cutout:
        """`window` is in the frame's own pixels."""
        width, height = frame.picture.width, frame.picture.height
        shrink = side / max(window[2] - window[0], window[3] - window[1])
        whole = detail(frame, round(max(width, height) * shrink))
        size = whole.shape[1], whole.shape[0]
        scaled = np.array(window) * np.tile(np.divide(size, (width, height)), 2)
        x1, y1 = np.floor(scaled[:2] + 0.01).astype(int).tolist()
        x2, y2 = np.ceil(scaled[2:] - 0.01).astype(int).tolist()
        across, down = input_size(width, height)
        scale = across / size[0], down / size[1]
        return cls(whole[y1:y2, x1:x2], side, as_box(np.array((x1, y1, x2, y2))), size, scale)

    @classmethod
    def close_up(cls, frame: Frame, box: Floats, model: DetectorManifest) -> Cutout:
        """Around a box in the student's pixels."""
        return cls.of(frame, _close_up_window(frame, box), close_up_side(model.size))

    @classmethod
    def around(cls, frame: Frame, motion: Box, model: DetectorManifest) -> Cutout:
        """For finding what moves there. It has more context than a close-up."""
        framing = Framing((frame.picture.width, frame.picture.height), 0)
        window = framing.close_up(in_frame(frame, np.array(motion)), _CONTEXT_SHARE)
        return cls.of(frame, window, close_up_side(model.size))

    @property
    def is_whole(self) -> bool:
        return self._crop == (0, 0, *self._size)

    def labels(self, proposals: Proposals, stage: DetectStage) -> Labels:
        labels = within_crop(read_proposals(proposals, stage), self._crop, self._size)
        return labels.placed(self._scale)

    def second_look(
        self, proposals: Proposals, stage: DetectStage, box: Floats, label: int
    ) -> SecondLook:
        inside = box / np.tile(self._scale, 2) - np.tile(self._crop[:2], 2)
        return read_close_up(proposals, stage, inside, label)


def full_search(frame: Frame, framing: Framing, model: DetectorManifest) -> list[Cutout]:
    """The whole frame and its tiles, at the teacher's best. Enlarged only if that finds more."""
    return [
        Cutout.of(frame, tile, max(framing.side, min(model.size, _longer_side(tile))))
        for tile in framing.tiles()
    ]


def close_up_share(frame: Frame, box: Floats) -> float:
    """The area of the close-up of a box, as a part of a square one's. Its cost goes with that."""
    x1, y1, x2, y2 = _close_up_window(frame, box)
    shorter, longer = sorted((x2 - x1, y2 - y1))
    return shorter / longer


def _close_up_window(frame: Frame, box: Floats) -> Box:
    """In the frame's own pixels, for a box in the student's."""
    framing = Framing((frame.picture.width, frame.picture.height), 0)
    return framing.close_up(in_frame(frame, box), _CLOSE_UP_SHARE)


def in_frame(frame: Frame, boxes: Floats) -> Floats:
    """From the student's pixels to the frame's own."""
    size = frame.picture.width, frame.picture.height
    return np.asarray(boxes * np.tile(np.divide(size, input_size(*size)), 2))


def _longer_side(box: Box) -> int:
    return round(max(box[2] - box[0], box[3] - box[1]))
