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
        self._all: tuple[tuple[Listener, str | None], ...] = tuple((each, None) for each in first)

    @property
    def cameras(self) -> frozenset[str | None]:
        """Those that someone listens to. None stands for all."""
        return frozenset(camera for _, camera in self._all)

    def add(self, listener: Listener, camera: str | None = None) -> Callable[[], None]:
        added = listener, camera
        self._all += (added,)

        def stop() -> None:
            self._all = tuple(each for each in self._all if each is not added)

        return stop

    def publish(self, frame: Frame, result: FrameResult) -> None:
        for listener, camera in self._all:
            try:
                if camera is None or camera == result.camera:
                    listener(frame, result)
            except Exception:
                log.exception("A listener failed on a result")
