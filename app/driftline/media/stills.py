"""Sources of single pictures: a folder of images, and pictures pushed from a browser."""

import logging
import threading
import time
from collections.abc import Generator
from functools import lru_cache
from pathlib import Path

from driftline.domain.errors import SourceError
from driftline.domain.frames import Picture
from driftline.media.feed import Capture, Feed
from driftline.media.pictures import ArrayPicture, CachedPicture, decode_jpeg
from driftline.media.sources import list_images

log = logging.getLogger(__name__)

_PUSH_TIMEOUT_S = 6.0
_MOST_NAMED = 3


class FolderFeed(Feed):
    codec = "images"
    ends = True
    all_due = True

    def __init__(self, folder: Path, fps: float) -> None:
        self._folder = folder
        self.step_s = 1 / fps

    def captures(self) -> Generator[Capture, None, None]:
        paths, others = list_images(self._folder)
        self.total_frames = len(paths)
        if others:
            names = ", ".join(path.name for path in others[:_MOST_NAMED])
            more = f" and {len(others) - _MOST_NAMED} more" if others[_MOST_NAMED:] else ""
            _warn_once(
                f"Skipping {names}{more} in {self._folder}. "
                "Only images directly in the folder are read, such as JPEG and PNG files."
            )
        for path in paths:
            try:
                picture = ArrayPicture(decode_jpeg(path.read_bytes()))
            except (OSError, SourceError) as error:
                self.lost_frames += 1
                if self.lost_frames <= _MOST_NAMED:
                    _warn_once(f"Skipping {path}: {error}")
                self.warning = (
                    f"Left out {self.lost_frames} of the {len(paths)} images in {self._folder}. "
                    f"The last was {path.name}: {error}"
                )
            else:
                yield Capture(picture, name=path.name)
        if self.lost_frames == len(paths):
            raise SourceError(self.warning)


@lru_cache(maxsize=1024)
def _warn_once(message: str) -> None:
    """A served folder is played over and over."""
    log.warning("%s", message)


class Mailbox:
    """Holds the newest pushed picture only, so that a slow reader adds no delay."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._capture: Capture | None = None
        self._closed = False
        self.overwritten = 0

    def put(self, picture: Picture) -> None:
        if not isinstance(picture, CachedPicture):
            picture = ArrayPicture(picture.rgb())
        with self._changed:
            self.overwritten += self._capture is not None
            self._capture = Capture(picture, arrived_ns=time.monotonic_ns())
            self._changed.notify()

    def take(self, timeout_s: float) -> Capture | None:
        with self._changed:
            self._changed.wait_for(lambda: self._capture or self._closed, timeout_s)
            capture, self._capture = self._capture, None
            return capture

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()


class PushedFeed(Feed):
    codec = "browser"

    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox

    def captures(self) -> Generator[Capture, None, None]:
        while capture := self._mailbox.take(_PUSH_TIMEOUT_S):
            yield capture
        raise SourceError("No browser is sending pictures. Share a camera from the dashboard.")
