"""The settled state of each fixed region, such as whether a bay is free."""

from collections.abc import Iterator, Mapping, Sequence

from driftline.domain.pipeline import UNKNOWN
from driftline.domain.results import FoundObject
from driftline.domain.samples import NOT_AN_OBJECT

HOLD_S = 3.0
"""A new state must last this long: someone who walks past a bay does not occupy it."""
_SURE_SCORE = 0.6  # A vote nearer to a tie changes nothing, however long it lasts.


class RegionStates:
    def __init__(self, remembered: Mapping[str, Mapping[str, str]]) -> None:
        self._settled = {
            (region, stage): state
            for region, states in remembered.items()
            for stage, state in states.items()
        }
        self._changing: dict[tuple[str, str], tuple[str, float]] = {}

    def to_json(self) -> dict[str, dict[str, str]]:
        states: dict[str, dict[str, str]] = {}
        for (region, stage), state in self._settled.items():
            states.setdefault(region, {})[stage] = state
        return states

    def changes(
        self, regions: Sequence[FoundObject], now_s: float, *, at_once: bool
    ) -> Iterator[tuple[FoundObject, str]]:
        """The regions, each with its stage, whose state has changed. A first state is no change."""
        was_changing, self._changing = self._changing, {}
        for found in regions:
            for stage, seen in found.attributes.items():
                key = (found.region or "", stage)
                state = seen.label
                if state in (self._settled.get(key), UNKNOWN, NOT_AN_OBJECT):
                    continue
                other, since_s = was_changing.get(key, (state, now_s))
                since_s = since_s if other == state else now_s
                if seen.score < _SURE_SCORE or not (at_once or now_s - since_s >= HOLD_S):
                    self._changing[key] = state, since_s
                    continue
                was_known = key in self._settled
                self._settled[key] = state
                if was_known:
                    yield found, stage
