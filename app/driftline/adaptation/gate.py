"""Whether a candidate has earned the serving model's place."""

import math
from dataclasses import dataclass, field

from driftline.adaptation.agreement import Tally
from driftline.domain.scores import Measure, Score

ENOUGH = 12
"""The fewest held-out objects that a verdict on the teacher's labels may rest on."""

FIRST_AGREEMENT = 0.5
FIRST_EVIDENCE = 20
"""A camera's first student serves once it has this agreement, on this many held-out objects."""

HARD_SCENE_AGREEMENT = 0.25
HARD_SCENE_STEPS = 1000
"""Where the teacher itself wavers, less will do after this much training."""

_TOLERATED_LOSS = 0.15
"""The agreement with the teacher that a candidate may give up to follow people's corrections."""
_MISTAKEN_SHARE = 0.1
"""Of people's answers: those that may be slips of the hand."""


@dataclass(frozen=True, slots=True)
class Contest:
    """Two models on the same labels, which neither trained on."""

    serving: Tally = field(default_factory=Tally)
    candidate: Tally = field(default_factory=Tally)

    @property
    def count(self) -> float:
        return max(self.serving.count, self.candidate.count, self.candidate.labels)

    @property
    def gain(self) -> float:
        return self.candidate.value - self.serving.value

    @property
    def lost(self) -> float:
        """In labels."""
        return -self.gain * self.count


@dataclass(frozen=True, slots=True)
class Evidence:
    later: Contest = field(default_factory=Contest)
    """The teacher's labels on frames later than any that was trained on."""
    other_tracks: Contest = field(default_factory=Contest)
    """Those of them on tracks that were never trained on."""
    trusted: Contest = field(default_factory=Contest)
    """People's labels."""
    answers_lost: int = 0
    """How many fewer of those a classifier's candidate has right."""


@dataclass(frozen=True, slots=True)
class Verdict:
    promote: bool
    before: Score | None
    after: Score | None


def judge(evidence: Evidence) -> Verdict:
    """People's labels decide first, and a candidate that is worse on them never wins."""
    trusted = evidence.trusted
    if abs(trusted.gain) > 1e-9:
        # Finding nothing at all would win a lone "not an object".
        is_sound = trusted.count >= ENOUGH / 2 or evidence.later.gain > -_TOLERATED_LOSS
        return _verdict(trusted.gain > 0 and is_sound, trusted, Measure.HELD_OUT)
    if evidence.other_tracks.count >= ENOUGH:
        wins = evidence.other_tracks.gain > 0 and evidence.later.gain >= 0
        return _verdict(wins, evidence.other_tracks, Measure.AGREEMENT)
    # Where the same few objects stay in view for minutes, other tracks can only veto.
    later = evidence.later
    wins = later.count >= ENOUGH and later.gain > 0 and evidence.other_tracks.gain >= 0
    return _verdict(wins, later, Measure.AGREEMENT)


def judge_answered(evidence: Evidence) -> Verdict:
    """For a classifier that has learned new answers. The teacher, whom they correct, has no say.

    It loses if it has fewer held-out answers right, by more than may themselves be mistaken.
    """
    trusted = evidence.trusted
    promote = evidence.answers_lost <= math.ceil(_MISTAKEN_SHARE * trusted.count - 1e-9)
    return _verdict(promote, trusted, Measure.HELD_OUT)


def judge_corrected(evidence: Evidence, lost_before: float = 0.0) -> Verdict:
    """For a student that has learned new corrections, which may be of the teacher.

    It may lose as many held-out boxes as may be mistaken, or two or three would stall a sitting.
    That counts those that earlier versions have `lost_before` on the very same answers.
    """
    trusted = evidence.trusted
    if trusted.gain > 0:
        return judge(evidence)
    lost = trusted.lost + lost_before
    is_level = lost <= math.ceil(_MISTAKEN_SHARE * trusted.count - 1e-9)
    promote = is_level and evidence.later.gain > -_TOLERATED_LOSS
    if trusted.count:
        return _verdict(promote, trusted, Measure.HELD_OUT)
    return _verdict(promote, evidence.later, Measure.AGREEMENT)


def has_forgotten(known: Contest) -> bool:
    """On frames that both may have trained on, which can show a loss but no gain."""
    return known.count >= ENOUGH and known.gain <= -_TOLERATED_LOSS


def judge_first(held_out: Tally, steps: int) -> Verdict:
    """A first student has no rival, so it is held to a standard."""
    needed = FIRST_AGREEMENT if steps < HARD_SCENE_STEPS else HARD_SCENE_AGREEMENT
    wins = max(held_out.count, held_out.labels) >= FIRST_EVIDENCE and held_out.value >= needed
    return Verdict(wins, None, held_out.score())


def _verdict(promote: bool, contest: Contest, measure: Measure) -> Verdict:
    if not contest.count:
        return Verdict(promote, None, None)
    return Verdict(promote, contest.serving.score(measure), contest.candidate.score(measure))
