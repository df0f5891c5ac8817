"""Those who are told each frame's result."""

import logging
from collections.abc import Callable

from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult

log = logging.getLogger(__name__)

Listener = Callable[[Frame, FrameResult], None]


class Listeners:
    """One may stop while it is being told, and one that fails costs the others nothing."""

    def __init__(self, *first: Listener) -> None:
        self._all = first

    def add(self, listener: Listener) -> Callable[[], None]:
        self._all += (listener,)

        def stop() -> None:
            self._all = tuple(each for each in self._all if each is not listener)

        return stop

    def publish(self, frame: Frame, result: FrameResult) -> None:
        for listener in self._all:
            try:
                listener(frame, result)
            except Exception:
                log.exception("A listener failed on a result")
