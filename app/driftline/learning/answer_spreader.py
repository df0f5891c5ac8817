"""Carries people's answers to the stored frames of the same object, and to live results."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftline.adaptation.examples import FrameExample, Moment, unpack_grey
from driftline.adaptation.recent_frames import RecentFrames
from driftline.analytics.corrected_objects import CorrectedObject, has_travelled
from driftline.camera.inbox import Corrections, Inbox
from driftline.domain.boxes import iou
from driftline.domain.frames import NEW_VIEW_S
from driftline.domain.pipeline import DetectStage
from driftline.domain.rulings import Ruling
from driftline.domain.samples import NOT_AN_OBJECT
from driftline.learning.answer_reach import Origin, Reach, find_in_frames, follow_both_ways
from driftline.learning.frame_answers import FrameAnswer, FrameAnswers, Sighting
from driftline.learning.replay_store import ReplayStore
from driftline.learning.slack import Slack

_MOST_FOLLOWED = 30
"""Of answers that come together. Each costs up to a few hundred decoded frames."""
_RESTING_GAP_S = 10.0
"""Between frames that are stored only for an object that has not moved."""
_MOVED_IOU = 0.9
_NEWS_S = 60.0
"""Live frames are stored for an answer this long. A parked car must not be trained on for days."""


@dataclass(eq=False)
class AnswerSpreader:
    """For the event loop."""

    _stage: DetectStage
    _answers: FrameAnswers
    _slack: Slack
    _inbox: Inbox
    _classes: Callable[[], Mapping[str, Collection[str]]]
    """Those of each classify stage."""
    _on_rulings: Callable[[Sequence[tuple[int, Ruling]]], None]
    """Told the frames, by number, in which an answer has settled an object."""

    def __post_init__(self) -> None:
        self._recent = RecentFrames()
        self._live: dict[int, list[CorrectedObject]] = {}
        self._began_at = time.time()
        self._newly_stored: dict[int, FrameExample] = {}
        """By sample: the last live frame that was stored for it."""

    def start(self) -> None:
        """The answers so far hold for whatever still stands where they show it."""
        self._began_at = time.time()
        self._live = {key: self._unfollowed(x) for key, x in self._answers.by_sample.items()}
        self._post()

    def forget_frames(self) -> None:
        self._recent = RecentFrames()

    def see(self, frame: FrameExample, rulings: Sequence[Ruling], store: ReplayStore) -> None:
        """A frame that has just been served, with the answers that were followed into it."""
        self._recent.add(frame)
        if rulings:
            frame.rule(self.as_taught(rulings), self._stage)
            self._on_rulings([(frame.moment.frame, ruling) for ruling in rulings])
        for ruling in frame.rulings:
            last = self._newly_stored.get(ruling.sample)
            is_news = frame.moment.at - ruling.answered_at < _NEWS_S
            if ruling.is_sure and is_news and _is_new_view(frame, ruling, last):
                self._newly_stored[ruling.sample] = frame
                store.add(frame)

    def adopt(self, labelled: FrameExample, rulings: Sequence[Ruling], store: ReplayStore) -> None:
        """The teacher's labels for a frame take over what people have said of it."""
        same = self._recent.get(labelled.moment.frame)
        labelled.rule(self.as_taught(same.rulings if same else rulings), self._stage)
        if same:
            labelled.moment = same.moment
            self._recent.replace(labelled)
            store.remove([same])

    def as_taught(self, rulings: Sequence[Ruling]) -> list[Ruling]:
        """Without those whose answers have changed. A held-out answer teaches nothing."""
        answers = self._answers.by_sample
        return [
            replace(each, is_exact=False) if answers[each.sample].held_out else each
            for each in rulings
            if each.sample in answers
            and answers[each.sample].sample.answered_at == each.answered_at
        ]

    async def spread(self, samples: Collection[int], store: ReplayStore, condition: int) -> None:
        """These have been answered, changed or taken back."""
        for key in samples:
            self._live.pop(key, None)
            self._newly_stored.pop(key, None)
        self.withdraw(store)
        answers = [self._answers.by_sample[x] for x in samples if x in self._answers.by_sample]
        self._live.update((each.sample.id, self._unfollowed(each)) for each in answers)
        self._post()  # Following may take longer than live results can wait.
        for answer in answers[-_MOST_FOLLOWED:]:
            if answer.condition == condition:
                self._live[answer.sample.id] = [
                    self._corrected(answer, each, await self._reach(answer, each, store))
                    for each in answer.sightings
                ]
                self._post()

    def withdraw(self, store: ReplayStore) -> None:
        """Give the teacher its word back where an answer no longer stands."""
        answers = self._answers.by_sample
        for frame in {*store.replay.examples, *self._recent.frames}:
            gone = {x.sample for x in frame.rulings} - {
                x.sample for x in self.as_taught(frame.rulings)
            }
            # An answer that has only aged out of memory still stands.
            gone = {key for key in gone if key in answers or not self._answers.stands(key)}
            if gone:
                frame.rule([x for x in frame.rulings if x.sample not in gone], self._stage)
                store.update(frame)

    async def _reach(self, answer: FrameAnswer, sighting: Sighting, store: ReplayStore) -> Reach:
        statement = sighting.statement
        question = answer.sample.question
        # A class says nothing of the box, so it is followed only for the sake of live results.
        stored = store.replay.examples if statement.label else []
        frames = [x for x in dict.fromkeys((*self._recent.frames, *stored)) if x.sample is None]
        frames = sorted((x for x in frames if x.size == answer.example.size), key=_moment)
        origin = Origin(question, unpack_grey(answer.example.picture), self._began_at)
        asked = _ruling(answer, sighting), origin
        async with store.using(frames, decoded=False) as usable:
            if statement.label is None:
                return await self._slack.run(follow_both_ways(*asked, usable))
            steps = find_in_frames(
                *asked,
                usable,
                track=statement.track,
                is_mended=answer.sample.box != question.box,
                is_scenery=sighting.is_scenery,
            )
            reach = await self._slack.run(steps)
        self._apply(reach, store)
        return reach

    def _apply(self, reach: Reach, store: ReplayStore) -> None:
        last = None
        for frame in sorted(reach.rulings, key=_moment):
            for ruling in self.as_taught([reach.rulings[frame]]):
                frame.rule(list(dict.fromkeys((*frame.rulings, ruling))), self._stage)
                if frame.key is not None:
                    store.update(frame)
                    last = frame
                elif ruling.is_sure and _is_new_view(frame, ruling, last):
                    store.add(frame)
                    last = self._newly_stored[ruling.sample] = frame
        ours = [frame for frame in reach.rulings if frame.moment.at >= self._began_at]
        self._on_rulings([(frame.moment.frame, reach.rulings[frame]) for frame in ours])

    def _unfollowed(self, answer: FrameAnswer) -> list[CorrectedObject]:
        return [self._corrected(answer, each, None) for each in answer.sightings]

    def _corrected(
        self, answer: FrameAnswer, sighting: Sighting, reach: Reach | None
    ) -> CorrectedObject:
        statement = sighting.statement
        is_rejected = statement.label == NOT_AN_OBJECT
        labels = self._stage.labels
        classes = {
            stage: statement.kind
            for stage, names in self._classes().items()
            if statement.kind in names and statement.kind and statement.stage in (None, stage)
        }
        follower = reach.follower if reach else None
        is_of_this_run = answer.sample.question.asked_at >= self._began_at
        has_moved = reach is not None and has_travelled(reach.moving_s)
        keeps_track = is_of_this_run and (has_moved or not is_rejected)
        return CorrectedObject(
            _ruling(answer, sighting),
            sighting.template,
            labels.index(statement.label) if statement.label in labels else None,
            labels.index(sighting.shown_as) if sighting.shown_as in labels else None,
            is_rejected,
            classes,
            has_stood=sighting.is_scenery,
            track=statement.track if keeps_track else None,
            follower=follower if is_of_this_run else None,
        )

    def _post(self) -> None:
        self._live = {x: self._live[x] for x in self._answers.by_sample if x in self._live}
        ordered = sorted(
            (each for objects in self._live.values() for each in objects),
            key=lambda each: each.ruling.answered_at,
        )
        self._inbox.post(Corrections(self._stage.name, tuple(ordered)))


def _moment(frame: FrameExample) -> Moment:
    return frame.moment


def _ruling(answer: FrameAnswer, sighting: Sighting) -> Ruling:
    statement = sighting.statement
    label = None if statement.label == NOT_AN_OBJECT else statement.label
    sample = answer.sample
    return Ruling(sample.id, sample.answered_at or 0.0, statement.box, label, statement.kind)


def _is_new_view(frame: FrameExample, ruling: Ruling, last: FrameExample | None) -> bool:
    """Whether it shows the object otherwise than the last frame that was stored for it."""
    if last is None:
        return True
    before = np.array([x.box for x in last.rulings if x.sample == ruling.sample]).reshape(-1, 4)
    has_moved = iou(before, np.array([ruling.box])).max(initial=0) < _MOVED_IOU
    gap_s = abs(frame.moment.time_s - last.moment.time_s)
    return gap_s >= (NEW_VIEW_S if has_moved else _RESTING_GAP_S)
