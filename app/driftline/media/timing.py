"""A camera's clocks. Each is handed the time and reads none."""

from collections import deque

GAP_S = 60.0
"""A longer step between two frames is a gap or a jump, and not the source's pace."""
SPARE_RATE = 1.25
"""A source that is this many times as fast as it is analysed has frames to spare."""
_MAX_SKEW_S = 3.0
_MAX_LAG_S = 1.0


class Timeline:
    """Turns timestamps that may jump, repeat or be absent into a time that never steps back."""

    def __init__(self) -> None:
        self._time_s: float | None = None
        self._stamp_s: float | None = None
        self._wall_s = 0.0
        self._step_s: float | None = None
        self.gap_s = 0.0
        """How long the recording was paused before its latest frame."""

    def restart(self) -> None:
        """The next timestamp has nothing to do with the last one."""
        self._stamp_s = None

    def recorded(
        self, stamp_s: float | None, declared_step_s: float, has_true_gaps: bool = False
    ) -> float:
        """The time of a recording's next frame. Over a jump it keeps its last pace."""
        step_s = self._step(stamp_s) or 0.0
        if 0 < step_s <= GAP_S:
            self._step_s = step_s
        pace_s = self._step_s or declared_step_s
        self.gap_s = step_s - pace_s if has_true_gaps and step_s > GAP_S else 0.0
        self._time_s = 0.0 if self._time_s is None else self._time_s + pace_s + self.gap_s
        return round(self._time_s, 6)

    def live(self, stamp_s: float | None, wall_s: float) -> float:
        """Follow the timestamps, which have no jitter, while they stay near the wall clock."""
        step_s = self._step(stamp_s)
        if self._time_s is None:
            self._time_s = wall_s
        elif step_s is not None and abs(self._time_s + step_s - wall_s) <= _MAX_SKEW_S:
            self._time_s += step_s
        else:
            self._time_s += max(wall_s - self._wall_s, 0.0)
        self._wall_s = max(wall_s, self._wall_s)
        return round(self._time_s, 6)

    def _step(self, stamp_s: float | None) -> float | None:
        last_s, self._stamp_s = self._stamp_s, stamp_s
        if stamp_s is None or last_s is None or stamp_s <= last_s:
            return None
        return stamp_s - last_s


class RateMeter:
    """Frames a second, over the last few dozen."""

    def __init__(self) -> None:
        self._times_s: deque[float] = deque(maxlen=48)
        self.fps: float | None = None

    def add(self, time_s: float) -> None:
        self._times_s.append(time_s)
        span_s = time_s - self._times_s[0]
        if span_s > 0:
            self.fps = (len(self._times_s) - 1) / span_s

    def restart(self) -> None:
        self._times_s.clear()


class RateGate:
    """Picks the frames that come closest to an even `fps`. A token bucket."""

    def __init__(self) -> None:
        self._credit = 1.0
        self._time_s: float | None = None

    def admit(self, time_s: float, fps: float, source_fps: float | None) -> bool:
        earned = 0.0 if self._time_s is None else (time_s - self._time_s) * fps
        self._time_s = time_s
        if source_fps is None or source_fps <= SPARE_RATE * fps:
            # The source has no frames to spare. Credit saved in a gap pays for the burst after
            # it, and a little extra covers a camera whose clock runs fast.
            tolerance = 0.5
            self._credit = min(self._credit + 1.02 * earned, 4.0)
        else:
            tolerance = 0.5 * fps / source_fps
            self._credit = min(self._credit + earned, 1 + tolerance)
        if self._credit < 1 - tolerance:
            return False
        self._credit -= 1
        return True


class Backlog:
    """How long a live stream's packets have lain in buffers that cannot be looked into.

    A read that had to wait found the buffers empty. From there on, the timestamps say when each
    packet should have come.
    """

    def __init__(self, now_s: float) -> None:
        self._offset_s: float | None = None
        self._stamp_s: float | None = None
        self._empty_s = now_s
        self._on_time_s = now_s
        self._waits = 0
        self.starting = True
        """Still reading what was buffered while the connection was made."""
        self.overrun = False
        """The delay has lasted too long. Discard packets until this clears."""

    def arrival(self, stamp_s: float | None, waited_s: float, now_s: float) -> float:
        """Note a packet whose read blocked for `waited_s`, and estimate when it really came."""
        step_s = None if stamp_s is None or self._stamp_s is None else stamp_s - self._stamp_s
        self._stamp_s = stamp_s
        waited = waited_s >= max(0.005, min(0.25 * (step_s or 0.0), 0.05))
        self._waits = self._waits + 1 if waited else 0
        if waited:
            self._empty_s = now_s
        if waited or now_s - self._empty_s > _MAX_LAG_S:
            self.starting = False

        if stamp_s is None:
            lag_s = now_s - self._empty_s
            arrived_s = now_s
        else:
            # One wait may be the scheduler's doing. Three in a row mean that the clocks moved.
            jumped = step_s is None or step_s < -_MAX_LAG_S
            if self._offset_s is None or jumped or self._waits >= 3:
                self._offset_s = now_s - stamp_s
            self._offset_s = min(self._offset_s, now_s - stamp_s)
            lag_s = now_s - stamp_s - self._offset_s
            arrived_s = max(now_s - lag_s, self._empty_s)

        if lag_s <= (_MAX_LAG_S / 4 if self.overrun else _MAX_LAG_S):
            self._on_time_s = now_s
            self.overrun = False
        elif now_s - waited_s - self._on_time_s > _MAX_LAG_S:
            self.overrun = True
        elif waited:
            self._on_time_s += waited_s  # A stall in the network is not a slow reader.
        return arrived_s
