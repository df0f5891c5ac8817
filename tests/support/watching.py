"""Runs a camera reader and keeps what it reports."""

import threading

from driftline.media.reader import CameraReader, ReaderState


class Watch:
    """A context manager. `each` is called with every frame, on the reader's thread."""

    def __init__(self, source, fps=5, realtime=False, each=None, **options):
        self.frames = []
        self.states = []
        self._each = each
        self._changed = threading.Condition()
        self.reader = CameraReader(str(source), fps, realtime, self._frame, self._state, **options)

    def __enter__(self):
        self.reader.start()
        return self

    def __exit__(self, *_):
        self.reader.stop()

    @property
    def state(self):
        return self.states[-1][0] if self.states else None

    @property
    def message(self):
        return self.states[-1][1]

    def until(self, condition, limit_s=60):
        with self._changed:
            met = self._changed.wait_for(condition, limit_s)
        assert met, f"gave up after {len(self.frames)} frames and the states {self.states}"

    def until_frames(self, count):
        self.until(lambda: len(self.frames) >= count)

    def until_state(self, state):
        """Wait for the next time that it is in `state`, and return the message."""
        start = max(len(self.states) - 1, 0)
        self.until(lambda: state in dict(self.states[start:]))
        return dict(self.states[start:])[state]

    def _frame(self, frame):
        with self._changed:
            self.frames.append(frame)
            self._changed.notify_all()
        if self._each:
            self._each(frame)

    def _state(self, state, message):
        with self._changed:
            self.states.append((state, message))
            self._changed.notify_all()


def read_all(source, fps=5, realtime=False):
    with Watch(source, fps, realtime) as watch:
        watch.until_state(ReaderState.ENDED)
    return watch
