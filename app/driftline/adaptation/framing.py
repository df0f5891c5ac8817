"""How a camera's frames are cut and scaled for the teacher, by what it has found in them."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from driftline.domain.arrays import Floats, Mask
from driftline.domain.boxes import Box, areas, as_box

_SHARES = (0.5, 0.7, 1.0)
"""The sides that the teacher serves at, as parts of its full size. Each costs about twice the last.
Below the first it finds little."""
_FIRST = 1
_LARGE_PX = 48
"""The root of an object's area, in the teacher's pixels, below which a larger side finds more."""
_TINY_PX = 16
"""At full size. Below it, a frame that has the pixels is cut into tiles."""
_SMALL_QUANTILE = 0.2
_UNSURE_SHARES = (0.2, 0.35)
"""Of its finds. Each of these that its doubtful ones exceed rules out one more side."""
_ENOUGH_OBJECTS = 6
_KEPT_OBJECTS = 200

_MOST_ASPECT = 2.1
_TILE_ASPECT = 16 / 9
"""A frame longer than the first is cut into tiles of the second, which detectors know."""
_ZOOM = 0.6
"""A zoomed tile's sides, as a part of a plain one's. Two of them overlap by a third."""
_OVERLAP = 0.15
_MARGIN = 0.05  # Of a window, between its edge and the motion that it is to show whole.

_MOST_USEFUL_PX = 1280  # Detectors are seldom trained on larger pictures.
_LEAST_CLOSE_UP_PX = 320  # In a smaller picture, a detector's word is not worth having.
_CLOSE_UP_RATIO = 3.0
"""A close-up is so many times its object, since the teacher needs context."""


def serving_sides(full: int) -> tuple[int, ...]:
    """Smallest first, for a detector whose manifest has this `size`."""
    return tuple(round(full * share) for share in _SHARES)


def close_up_side(full: int) -> int:
    return max(serving_sides(full)[0], min(full, _LEAST_CLOSE_UP_PX))


@dataclass(frozen=True, slots=True)
class Framing:
    """Boxes are in the pixels of the source frame."""

    size: tuple[int, int]
    side: int
    """What a window's longer side is scaled to."""
    is_zoomed: bool = False

    @property
    def whole(self) -> Box:
        return 0.0, 0.0, float(self.size[0]), float(self.size[1])

    @property
    def tile(self) -> Floats:
        """The width and height of the most that one pass should take in."""
        size = np.array(self.size, np.float64)
        is_long = size.max() > _MOST_ASPECT * size.min()
        return np.minimum(size, size.min() * _TILE_ASPECT).round() if is_long else size

    def enlarged(self, full: int, takes_any_size: bool) -> "Framing":
        """In which a detector that serves at its `full` size sees more, to be its own teacher."""
        side = min(2 * full, _MOST_USEFUL_PX) if takes_any_size else full
        return Framing(self.size, max(side, full), is_zoomed=side <= full)

    def tiles(self) -> list[Box]:
        """All that a full search takes. The whole frame is first, for what the tiles cut."""
        tile = (self.tile * (_ZOOM if self.is_zoomed else 1)).round()
        spare = self.size - tile
        if not spare.any():
            return [self.whole]
        counts = np.ceil(spare / (tile * (1 - _OVERLAP))).astype(int) + 1
        lefts, tops = (np.linspace(0, s, n).round() for s, n in zip(spare, counts, strict=True))
        corners = [np.array((left, top)) for top in tops for left in lefts]
        return [self.whole, *(as_box(np.hstack([at, at + tile])) for at in corners)]

    def window(self, wanted: Floats, turn: int) -> Box:
        """One pass that shows all these boxes, or else the tile that is next by `turn`."""
        if len(wanted):
            near, far = wanted[:, :2].min(axis=0), wanted[:, 2:].max(axis=0)
            if self.is_zoomed and (far - near <= self.tile * _ZOOM / 2).all():
                return self._around((near + far) / 2, self.tile * _ZOOM)
            if ((far - near <= self.tile * (1 - 2 * _MARGIN)) | (self.tile == self.size)).all():
                return self._around((near + far) / 2, self.tile)
        tiles = Framing(self.size, self.side).tiles()
        tiles = tiles[1:] or tiles
        centres = (wanted[:, :2] + wanted[:, 2:]) / 2
        busy = [t for t in tiles if ((centres >= t[:2]) & (centres <= t[2:])).all(axis=1).any()]
        return (busy or tiles)[turn % len(busy or tiles)]

    def close_up(self, box: Floats, least_share: float) -> Box:
        side = max(_CLOSE_UP_RATIO * (box[2:] - box[:2]).max(), least_share * self.tile.max())
        # A square, or the tile's own shape: the teacher prepares itself for each new one.
        sides = np.full(2, side) if side <= self.tile.min() else self.tile
        return self._around((box[:2] + box[2:]) / 2, sides)

    def _around(self, centre: Floats, sides: Floats) -> Box:
        sides = np.maximum(sides.round(), 1)
        corner = np.clip((centre - sides / 2).round(), 0, self.size - sides)
        return as_box(np.hstack([corner, corner + sides]))


class FramingChooser:
    """Goes by the smaller of the objects that have moved lately, and by how sure the teacher was.

    In the dark it finds only near objects, so their size alone would never show the need for more.
    """

    def __init__(self, full: int) -> None:
        self._sides = serving_sides(full)
        self._shares: deque[float] = deque(maxlen=_KEPT_OBJECTS)
        self._sure: deque[bool] = deque(maxlen=_KEPT_OBJECTS)
        self._side = self._sides[_FIRST]
        self._is_tiny = False

    def note(self, boxes: Floats, sure: Mask, size: tuple[int, int]) -> None:
        """Boxes in a picture of `size`."""
        self._shares.extend((np.sqrt(areas(boxes)) / Framing(size, 0).tile.max()).tolist())
        self._sure.extend(sure.tolist())
        if not len(boxes) or len(self._shares) < _ENOUGH_OBJECTS:
            return
        small = float(np.quantile(self._shares, _SMALL_QUANTILE))
        unsure = 1 - sum(self._sure) / len(self._sure)
        least = sum(unsure > share for share in _UNSURE_SHARES)
        full = self._sides[-1]
        self._side = next((x for x in self._sides[least:] if x * small >= _LARGE_PX), full)
        self._is_tiny = full * small < _TINY_PX

    def framing(self, size: tuple[int, int]) -> Framing:
        has_pixels = max(size) * _ZOOM >= self._sides[-1]
        return Framing(size, self._side, has_pixels and self._is_tiny)
