"""Puts a camera's questions into the labelling queue."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.questions import Pick, QuestionPicker, looks_of, miss_priority
from driftline.adaptation.track_crops import TrackCrops
from driftline.camera.graph import FrameWork
from driftline.camera.stage_results import Classified, DetectedFrame, detail
from driftline.concurrency.cpu import CpuAccount
from driftline.concurrency.tasks import Tasks
from driftline.domain.arrays import Floats, Ints
from driftline.domain.boxes import Box, areas, as_box
from driftline.domain.detections import NO_TRACK
from driftline.domain.errors import NotFoundError
from driftline.domain.pipeline import Pipeline
from driftline.domain.rulings import Ruling
from driftline.domain.samples import MarkedBox, Question, Reason, Sample, SampleKind
from driftline.learning.miss_questions import MissQuestions
from driftline.media.pictures import encode_jpeg
from driftline.storage.blobs import new_key
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.store import Store

MOST_WAITING = 300
"""Unanswered questions for each camera."""

_A_SECOND_FOR_THE_SITE = 2
"""Storing a question costs as much as several frames, and a person answers one a second."""
_AT_FIRST = 60
_AFTER_DRIFT = 150
"""Questions that are asked eagerly: enough for one sitting."""
_ATTENTION_S = 30.0
"""A person who answered this recently is taken to be still at the page."""
_REGION_AGAIN_S = 120.0
"""A fixed region has one track for ever, and may have another state after this long."""
_ASK_AGAIN_S = 1.5
_NEARER = 1.4
"""A track that was passed over may be clearer after this long, or at this many times its size."""
_FIRST_FRAME_AUDIT_S = 10.0
_FRAME_AUDIT_S = 120.0
"""Whole frames show what was missed, but are slow to check, so they are asked about seldom."""
_PRIORITY_AN_HOUR = 1.0
"""Newer questions gain this much on older ones, or the queue would fill with old drift."""


@dataclass(frozen=True, slots=True)
class _Asked:
    time_s: float
    side: float


@dataclass(eq=False)
class QuestionWriter:
    """It asks eagerly at first, after drift and while someone is answering. Otherwise seldom."""

    _camera: str
    _pipeline: Pipeline
    _seen: Mapping[str, TrackCrops]
    _classes: Callable[[], Mapping[str, Collection[str]]]
    """Both by classify stage."""
    _bank: ConditionBank
    _store: Store
    _disk: DiskQueue
    _account: CpuAccount
    _rng: np.random.Generator
    _live_cameras: Sized
    _site_share: float
    """This engine's part of the machine."""

    def __post_init__(self) -> None:
        self._pickers = {stage.name: QuestionPicker(self._rng) for stage in self._pipeline.stages}
        self._eager_left = _AT_FIRST
        self._drifted = False
        self._answered_at = -np.inf
        self._stored_s = -np.inf
        self._frame_audit_s = _FIRST_FRAME_AUDIT_S
        self._asked: dict[int, _Asked] = {}
        self._storing = Tasks()
        detect = self._pipeline.detect
        self._misses = MissQuestions(detect) if detect else None

    @property
    def expects_answers(self) -> bool:
        """Someone is answering, or drift has just called for that. A restart calls nobody."""
        return (self._drifted and self._eager_left > 0) or self._is_attended

    def drop_settled(self, rulings: Sequence[tuple[int, Ruling]]) -> None:
        """An answer has been followed into these frames, so nobody need be asked there again."""
        for sample in self._misses.settle(rulings) if self._misses else ():
            self._disk.later(self._skip, sample)

    def _skip(self, sample: int) -> None:
        with suppress(NotFoundError):
            if self._store.samples.get(sample).answer is None:
                self._store.samples.skip(sample)

    def note_drift(self) -> None:
        self._eager_left = _AFTER_DRIFT
        self._drifted = True
        self._asked.clear()

    def note_answer(self) -> None:
        self._answered_at = time.monotonic()

    async def close(self) -> None:
        await self._storing.cancel()

    def consider(self, work: FrameWork, detected: DetectedFrame) -> None:
        time_s = detected.frame.time_s
        detect = self._pipeline.detect
        live = (*detected.live_tracks, *detected.found.tracks.tolist())
        self._asked = {track: self._asked[track] for track in live if track in self._asked}
        if self._misses:
            self._misses.see(detected)
        gap_s = len(self._live_cameras) / (_A_SECOND_FOR_THE_SITE * self._site_share)
        if len(self._storing) or (time_s - self._stored_s < gap_s and not self._is_attended):
            return
        eager = self._eager_left > 0 or self._is_attended
        self._drifted &= eager
        questions = []
        again = self._is_attended
        miss = self._misses and self._misses.propose(detected, eager=eager, again=again)
        if detect and miss:
            questions.append(self._about_miss(detect.name, detected, *miss))
        classes = self._classes()
        asking = {stage: part for stage, part in work.classified.items() if classes[stage]}
        for stage, part in asking.items():
            guessed = len(part.attributes) == len(part.rows)  # Not so if the stage was dropped.
            if guessed and self._pickers[stage].is_due(time_s, eager=eager):
                questions += self._about_classes(stage, detected, part)
        if detect and (detected.own is not None or detected.taught is not None):
            if self._pickers[detect.name].is_due(time_s, eager=eager):
                classified = [part.rows for part in asking.values()]
                questions += self._about_objects(detect.name, detected, classified)
            if time_s >= self._frame_audit_s:
                self._frame_audit_s = time_s + _FRAME_AUDIT_S * self._rng.uniform(0.5, 1.5)
                questions.append(self._question(detect.name, detected, None))
        if questions:
            self._eager_left = self._eager_left - len(questions)
            self._stored_s = time_s
            self._storing.start(self._save(detected, questions))

    def _about_miss(self, stage: str, detected: DetectedFrame, box: Box, guess: str) -> Question:
        question = self._question(stage, detected, None)
        priority = question.priority + miss_priority(box, drifted=self._drifted)
        asked = replace(question, kind=SampleKind.CROP, reason=Reason.MISSED)
        return replace(asked, box=box, guess=guess, priority=priority)

    def _about_classes(
        self, stage: str, detected: DetectedFrame, part: Classified
    ) -> list[Question]:
        rows = part.rows
        confidence = np.array([part.attributes[row].score for row in rows.tolist()])
        confidence *= detected.found.scores[rows]  # A doubtful box is often a bad one.
        features = part.features
        candidates = part.cropped if features is not None else rows
        pick = self._pick(stage, detected, rows, candidates, confidence, features)
        if pick is None:
            return []
        guess = part.attributes[pick.row]
        pick = self._pickers[stage].favour_rare(pick, guess.label)
        question = self._question(stage, detected, pick)
        return (
            [replace(question, guess=guess.label, guess_score=guess.score)]
            if guess.score
            else [question]
        )

    def _about_objects(
        self, stage: str, detected: DetectedFrame, classified: list[Ints]
    ) -> list[Question]:
        """Of those that no classifier will ask about."""
        found = detected.found
        detect = self._pipeline.detect
        assert detect is not None
        is_left = found.labels >= 0
        for taken in classified:
            is_left[taken] = False
        if not is_left.any():
            return []
        rows = np.flatnonzero(is_left)
        pick = self._pick(stage, detected, rows, rows, found.scores[rows], None)
        if pick is None:
            return []
        guess = detect.labels[found.labels[pick.row]]
        score = float(found.scores[pick.row])
        return [replace(self._question(stage, detected, pick), guess=guess, guess_score=score)]

    def _pick(
        self,
        stage: str,
        detected: DetectedFrame,
        rows: Ints,
        candidates: Ints,
        confidence: Floats,
        features: Floats | None,
    ) -> Pick | None:
        """An audit is drawn from all of `rows`. The pick's `row` is one of the frame's."""
        picker = self._pickers[stage]
        time_s = detected.frame.time_s
        found = detected.found[candidates]
        if audit := picker.audit(len(rows), time_s):
            return replace(audit, row=int(rows[audit.row]))
        tracks = found.tracks.tolist()
        sides = np.sqrt(areas(found.boxes))
        is_open = [self._is_open(stage, *each, time_s) for each in zip(tracks, sides, strict=True)]
        pick = picker.pick(
            np.array(is_open, bool),
            confidence[np.searchsorted(rows, candidates)],
            sides,
            features,
            time_s,
            drifted=self._drifted,
        )
        if pick is None:
            return None
        if tracks[pick.row] != NO_TRACK:
            self._asked[tracks[pick.row]] = _Asked(time_s, sides[pick.row])
        return replace(pick, row=int(candidates[pick.row]))

    @property
    def _is_attended(self) -> bool:
        return bool(time.monotonic() - self._answered_at < _ATTENTION_S)

    def _is_open(self, stage: str, track: int, side: float, time_s: float) -> bool:
        """A track gets one question, and another if the person at the page passed it over."""
        if (asked := self._asked.get(track)) is None:
            return True
        if track < NO_TRACK:  # A fixed region, whose state changes.
            return time_s - asked.time_s >= _REGION_AGAIN_S
        seen = self._seen.get(stage)
        passed_over = self._is_attended and seen and not seen.is_answered(track)
        is_nearer = side >= _NEARER * asked.side
        return bool(passed_over and (is_nearer or time_s - asked.time_s >= _ASK_AGAIN_S))

    def _question(self, stage: str, detected: DetectedFrame, pick: Pick | None) -> Question:
        """With no pick, an audit of the whole frame. Its boxes are in the student's pixels."""
        now = time.time()
        found = detected.found
        track = int(found.tracks[pick.row]) if pick else -1
        return Question(
            self._camera,
            stage,
            SampleKind.CROP if pick else SampleKind.FRAME,
            pick.reason if pick else Reason.AUDIT,
            now,
            detected.frame.index,
            "",
            *detected.size,
            box=as_box(found.boxes[pick.row]) if pick else None,
            track=track if track >= 0 else None,
            priority=(pick.priority if pick else 0.0) + now / 3600 * _PRIORITY_AN_HOUR,
            condition=self._bank.active,
        )

    async def _save(self, detected: DetectedFrame, questions: Sequence[Question]) -> None:
        records = [
            self._seen[question.stage].record(question.track)
            if question.track is not None and question.stage in self._seen
            else None
            for question in questions
        ]
        stored = await self._disk(self._account.charge, lambda: self._write(detected, questions))
        for sample, question, record in zip(stored, questions, records, strict=True):
            if self._misses and question.reason is Reason.MISSED and question.box:
                self._misses.note_asked(sample.id, question.frame, question.box)
            if record:
                self._seen[sample.question.stage].keep_for(sample.id, record)

    def _write(self, detected: DetectedFrame, questions: Sequence[Question]) -> list[Sample]:
        store = self._store
        detect = self._pipeline.detect
        image = detail(detected.frame)
        size = image.shape[1], image.shape[0]
        image_key = new_key("frames", ".jpg")
        background_key = None
        reported = []
        store.blobs.put(image_key, encode_jpeg(image, 90))
        if detect:
            background_key = new_key("frames", ".jpg")
            store.blobs.put(background_key, encode_jpeg(detected.background, 90))
            found = detected.found[detected.found.labels >= 0]
            boxes = zip(detected.scaled(found.boxes, size), found.labels.tolist(), strict=True)
            reported = [MarkedBox(as_box(box), detect.labels[label]) for box, label in boxes]
        complete = [
            replace(
                question,
                image_key=image_key,
                background_key=background_key,
                width=size[0],
                height=size[1],
                box=question.box and as_box(detected.scaled(np.array(question.box), size)),
                boxes=tuple(reported),
                features=question.box and looks_of(detected.picture, question.box),
            )
            for question in questions
        ]
        stored = store.samples.add_all((question, None) for question in complete)
        store.samples.trim(self._camera, MOST_WAITING)
        return stored
