"""The last seconds of one stream, in memory. One thread adds to it, and another cuts from it."""

import threading
from collections import deque
from dataclasses import dataclass

from driftline.media.packets import CodedPicture

MOST_BYTES = 32 * 10**6
"""Enough for a whole clip of a 4K stream at 16 Mbit/s."""
LONGEST_GROUP_S = 120.0
"""A clip carries all the pictures since the keyframe before it, so that must not be too far."""
_OVERHEAD_BYTES = 200
"""What Python takes to keep a picture, beyond its data."""


@dataclass(slots=True)
class _Group:
    """A keyframe, and the pictures that cannot be decoded without it."""

    pictures: list[CodedPicture]
    size_bytes: int = 0


class PacketBuffer:
    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self.size_bytes = 0
        self._most_bytes = most_bytes
        self._groups: deque[_Group] = deque()
        self._lock = threading.Lock()

    def add(self, picture: CodedPicture) -> bool:
        """False if it could not be decoded from what is here. The oldest groups make way."""
        size_bytes = len(picture.data) + _OVERHEAD_BYTES
        with self._lock:
            if picture.is_keyframe:
                self._groups.append(_Group([]))
            elif not self._continues(picture):
                return False
            group = self._groups[-1]
            group.pictures.append(picture)
            group.size_bytes += size_bytes
            self.size_bytes += size_bytes
            while self.size_bytes > self._most_bytes:
                self._drop_oldest()
            return bool(self._groups)

    def forget_before(self, at_s: float) -> None:
        """Keeps the keyframe that the pictures from that time on need."""
        with self._lock:
            while len(self._groups) > 1 and self._groups[1].pictures[0].at_s <= at_s:
                self._drop_oldest()

    def between(self, since_s: float, until_s: float) -> list[CodedPicture]:
        """From the keyframe at or before `since_s`. Empty if no picture came in that time."""
        with self._lock:
            groups = (group.pictures for group in self._groups)
            found = [each for group in groups if group[-1].at_s >= since_s for each in group]
        while found and found[-1].at_s > until_s:
            found.pop()
        return found if found and found[-1].at_s >= since_s else []

    @property
    def bytes_a_second(self) -> float:
        with self._lock:
            if not self._groups:
                return 0.0
            span_s = self._groups[-1].pictures[-1].at_s - self._groups[0].pictures[0].at_s
            return self.size_bytes / max(span_s, 1.0)

    def _continues(self, picture: CodedPicture) -> bool:
        if not self._groups:
            return False
        keyframe = self._groups[-1].pictures[0]
        return picture.format is keyframe.format and picture.at_s - keyframe.at_s < LONGEST_GROUP_S

    def _drop_oldest(self) -> None:
        self.size_bytes -= self._groups.popleft().size_bytes
