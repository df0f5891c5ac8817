"""What an object's events say of it: whether it is confirmed, its classes, and which are guesses.

A destination that filters on a class is sent the event when that class settles, and an alert cannot
be recalled. So every class settles in the end, but none on the word of its first few frames.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from driftline.domain.results import Attribute

_STOOD_S = 0.9
_STOOD_SIGHTINGS = 3
_DECENT_SCORE = 0.7
"""A class settles after a second, less room for uneven frames, at a score that is not in doubt."""
_LONGEST_DOUBT_S = 10.0
"""An object that stays in view may never score better, and an alert cannot wait for it to leave."""
_ANSWER_SCORE = 1.0  # A person's answer has it.


@dataclass(slots=True)
class _Candidate:
    """The class that a stage has given in every sighting since `since_s`."""

    label: str
    since_s: float
    doubted_s: float
    """Since when the stage has been in doubt, whichever classes it gave."""
    sightings: int = 0
    has_stood: bool = False


@dataclass(slots=True)
class Verdict:
    confirmed: bool = False
    attributes: Mapping[str, str] = field(default_factory=dict)
    """Replaced and never changed, since events hold it."""
    guesses: tuple[str, ...] = ()
    is_news: bool = False
    """It has been confirmed, or a class has settled, since its events were last told."""
    _candidates: dict[str, _Candidate] = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        """Whether a class is a guess, or a settled one is being contradicted."""
        return bool(self.guesses or self._candidates)

    def confirm(self) -> None:
        self.is_news |= not self.confirmed
        self.confirmed = True

    def weigh(
        self, seen: Mapping[str, Attribute], now_s: float, *, at_once: bool, keeps_settled: bool
    ) -> None:
        """Take in one sighting's classes. A settled class gives way only to one that settles."""
        for stage, attribute in seen.items():
            label = attribute.label
            known = self.attributes.get(stage)
            is_settled = known is not None and stage not in self.guesses
            if is_settled and (label == known or keeps_settled):
                self._candidates.pop(stage, None)
                continue
            candidate = self._count(stage, label, now_s)
            is_overdue = now_s - candidate.doubted_s >= _LONGEST_DOUBT_S
            is_sure = candidate.has_stood and attribute.score >= _DECENT_SCORE
            if at_once or attribute.score >= _ANSWER_SCORE or is_sure or is_overdue:
                self._settle(stage, label)
            elif not is_settled and label != known:
                self.attributes = {**self.attributes, stage: label}
                self.guesses += () if known else (stage,)

    def close(self) -> None:
        """No more sightings are expected, so the last word counts, unless it was a flicker."""
        for stage in self.guesses:
            self._settle(stage, self.attributes[stage])
        for stage, candidate in list(self._candidates.items()):
            if candidate.has_stood:
                self._settle(stage, candidate.label)
        self._candidates.clear()

    def _count(self, stage: str, label: str, now_s: float) -> _Candidate:
        candidate = self._candidates.get(stage)
        if candidate is None or candidate.label != label:
            candidate = _Candidate(label, now_s, candidate.doubted_s if candidate else now_s)
            self._candidates[stage] = candidate
        candidate.sightings += 1
        is_lasting = now_s - candidate.since_s >= _STOOD_S
        candidate.has_stood = is_lasting and candidate.sightings >= _STOOD_SIGHTINGS
        return candidate

    def _settle(self, stage: str, label: str) -> None:
        self._candidates.pop(stage, None)
        self.attributes = {**self.attributes, stage: label}
        self.guesses = tuple(each for each in self.guesses if each != stage)
        self.is_news = True
