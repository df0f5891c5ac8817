"""The last frames in which something moved, kept so that an answer can be followed through them."""

from collections import deque

from driftline.adaptation.examples import FrameExample

_MOST_BYTES = 5_000_000
"""About 150 frames: half a minute of a road, or the last few visits to a yard."""


class RecentFrames:
    """They are in memory only. One that an answer reaches is stored with the teacher's frames."""

    def __init__(self) -> None:
        self._frames: dict[int, FrameExample] = {}
        self._sizes: deque[int] = deque()
        self._bytes = 0

    @property
    def frames(self) -> list[FrameExample]:
        """One that has been stored since may have let go of its pictures."""
        return [frame for frame in self._frames.values() if frame.picture or frame.key]

    def get(self, number: int) -> FrameExample | None:
        return self._frames.get(number)

    def replace(self, example: FrameExample) -> None:
        """With the same frame, as the teacher has labelled it."""
        self._frames[example.moment.frame] = example

    def add(self, example: FrameExample) -> None:
        self._frames[example.moment.frame] = example
        self._sizes.append(_size(example))
        self._bytes += self._sizes[-1]
        while self._bytes > _MOST_BYTES:
            del self._frames[next(iter(self._frames))]
            self._bytes -= self._sizes.popleft()


def _size(example: FrameExample) -> int:
    """Frames of the same second share their background."""
    return len(example.picture) + len(example.background) // 4
