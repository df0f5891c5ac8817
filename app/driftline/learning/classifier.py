"""Learns the heads of one of a camera's classify stages."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from driftline.adaptation import gate
from driftline.adaptation.agreement import Tally
from driftline.adaptation.crop_overruling import Overrulings
from driftline.adaptation.crop_pool import CropExample
from driftline.adaptation.heads import ExitScores, Heads
from driftline.adaptation.track_crops import TrackCrop, TrackCrops, TrackRecord
from driftline.camera.classify_stage import exit_name
from driftline.camera.inbox import InstallHeads
from driftline.camera.stage_results import Classified, DetectedFrame
from driftline.concurrency.tasks import in_thread
from driftline.domain.errors import DamagedError, NotFoundError, OutageError
from driftline.domain.history import MarkKind
from driftline.domain.pipeline import ClassifyStage
from driftline.domain.samples import NOT_AN_OBJECT, Sample
from driftline.domain.versions import Version
from driftline.execution.dispatcher import Steps
from driftline.execution.model_store import ModelStore
from driftline.inference.trunks.colours import sees_colours
from driftline.inference.trunks.trunk import Trunk
from driftline.learning import head_rounds
from driftline.learning.crop_examples import CropExampleMaker
from driftline.learning.crop_store import CropStore
from driftline.learning.examiners import HeadExaminer
from driftline.learning.labelled_frame import LabelledFrame
from driftline.learning.learner import HELD_OUT_GAP_S, Learner
from driftline.scheduling.events import SetQuality
from driftline.scheduling.specs import Quality

_FRESH_LEARNING = 8
_FRESH_STEADY = 60
"""New labelled crops that make a refit due: in an episode of learning, and between episodes."""
_JUDGING = 2 * gate.ENOUGH
"""Later crops that a refit is judged on. They are cheap, so it gets more than a student does."""
_BARREN_FRAMES = 10
"""Labelled frames in a row with only other stages' objects, after which it stops asking."""
_ANSWERS_GAP_S = 2.0
"""Answers that come in a stream share a refit, or each would make a version."""
_UPDATE_NS = 100_000_000
"""A first guess at what a refit to an answer takes."""
_REPEAT_WEIGHT = 0.3
"""The same lorry in ten frames is not ten pieces of evidence."""
_REVISION = "answers"
"""Counts changes to people's answers. Each condition notes the count that it was last fitted at."""


@dataclass(eq=False)
class ClassifierLearner(Learner[Heads]):
    stage: ClassifyStage
    _crops: CropStore
    _models: ModelStore
    _make_maker: Callable[[Trunk], CropExampleMaker]
    _accuracy_floor: float
    _tell_scheduler: Callable[[SetQuality], None]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.seen = TrackCrops()
        self._recent: deque[CropExample] = deque(maxlen=10 * _JUDGING)
        self._ended: deque[TrackRecord] = deque(maxlen=20)
        self._scored_tracks: deque[int] = deque(maxlen=100)
        self._exits = ExitScores(1)
        self._fresh = 0
        self._barren = 0
        self._answered = False
        self._knows_more = False
        self._update_ns = _UPDATE_NS
        self._quality: Quality | None = None

    @property
    def is_taught(self) -> bool:
        return self.stage.taught

    @property
    def is_learning(self) -> bool:
        """Not on a camera that shows none of its objects, or the teacher would never rest."""
        return super().is_learning and self._barren < _BARREN_FRAMES

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.stage.classes, *self.versions.added_classes)))

    @property
    def best_variant(self) -> str:
        return exit_name(self._exits.best)

    async def start(self, answered: Sequence[Sample]) -> None:
        """Fits to answers that no version has learned yet, before the first frame is served."""
        self._maker = self._make_maker(await self._models.trunk(self.stage.model))
        self._exits = ExitScores(len(self._maker.trunk.dims))
        last = self.versions.serving
        await self.versions.start(self)
        loss = await self._crops.load(self.versions.id)
        pool = self._crops.pool
        pool.examples = await self._slack.run(
            self._maker.brought_up_to_date(pool.examples), on_device=True
        )
        said = {s.id: {n for _, n in self._maker.taught_boxes(s, self.classes)} for s in answered}
        outdated = self._crops.outdated(said)
        self._answered = self._crops.replace_answers(outdated, [])
        await self.learn_from([sample for sample in answered if sample.id in outdated])
        await self._overrule()
        if last and self.versions.serving != last:  # What stands in may not know the answers.
            self._answered |= any(e.sample is not None for e in self._crops.pool.examples)
        if loss and (last or isinstance(loss, DamagedError)):
            self._start_over(loss)
        if self._answered and self._trainable_classes() and not self.versions.pinned:
            await self._refit()
            self._crops.save()

    async def stop(self) -> None:
        await super().stop()
        self._crops.save(now=True)

    def see(self, detected: DetectedFrame, part: Classified) -> list[Sample]:
        """Keep served crops. Returns the answers whose tracks have ended, with more to teach."""
        for piece in part.pieces or [part]:
            if piece.crops is not None and piece.places is not None:
                tracks = detected.found.tracks[piece.cropped].tolist()
                for track, crop, place in zip(tracks, piece.crops, piece.places, strict=True):
                    if track >= 0:
                        self.seen.see(track, TrackCrop(crop, place, detected.frame.time_s))
        ended = self.seen.end_all_but(detected.live_tracks)
        self._ended.extend(record for record in ended if record.taught and not record.answered)
        return [record.answered for record in ended if record.answered]

    async def prepare(self, labelled: LabelledFrame) -> Tally:
        tally = Tally()
        if not self.stage.taught:
            return tally
        model = self.versions.current
        exit = self._exits.best
        ended = [record for record in self._ended if not record.answered]
        self._ended.clear()

        def steps() -> Steps[tuple[list[CropExample], list[CropExample], list[str]]]:
            crops = yield from self._maker.from_teacher(labelled)
            spread = yield from self._maker.along_tracks(ended)
            return crops, spread, head_rounds.predict(model, exit, crops)

        crops, labelled.spread[self.name], predicted = await self._slack.run(
            steps(), on_device=True
        )
        labelled.crops[self.name] = crops
        overruled = self._crops.overrulings.apply(crops)
        for name, example in zip(predicted, overruled, strict=True) if model else ():
            weight = _REPEAT_WEIGHT if example.track in self._scored_tracks else 1.0
            tally += Tally(weight, 0) if name == example.label else Tally(0, weight)
            if weight == 1 and example.track >= 0:
                self._scored_tracks.append(example.track)
        return tally

    def agrees(self, tally: Tally, *, objects: bool) -> bool:
        # The frame's objects may all be for other stages.
        return super().agrees(tally, objects=False)

    def take(self, labelled: LabelledFrame) -> None:
        def placed(examples: Sequence[CropExample]) -> list[CropExample]:
            kept = (e for e in examples if not self.seen.is_answered(e.track))
            return [replace(example, condition=self.condition) for example in kept]

        examples = placed(labelled.crops.get(self.name, []))
        if (model := self.versions.current) and examples:
            overruled = self._crops.overrulings.apply(examples)
            self._exits.observe(head_rounds.tally_exits(model, overruled))
        for example in examples:
            self.seen.teach(example.track, example.label)
        self._crops.pool.add([*placed(labelled.spread.get(self.name, [])), *examples])
        self._recent.extend(examples)
        self._barren = 0 if examples else self._barren + bool(labelled.labels.reported.any())
        self._fresh += len(examples)
        self._offer_variants()
        self.wake()

    async def learn_from(self, samples: Sequence[Sample]) -> None:
        asked = {s.id: record for s in samples if (record := self.seen.asked(s.id))}
        copies = {key: replace(record, crops=list(record.crops)) for key, record in asked.items()}
        made = await self._slack.run(
            self._maker.from_people(samples, self.classes, copies), on_device=True
        )
        shared = {s.id for s in samples if s.question.camera != self._timeline.camera}
        made = [replace(e, place=e.place * np.nan) if e.sample in shared else e for e in made]
        for sample in samples:
            if record := asked.get(sample.id):
                record.answered = sample if sample.answer else None
        if self._crops.replace_answers({sample.id for sample in samples}, made):
            self._answered = True
            self.versions.state[_REVISION] = self.versions.state.get(_REVISION, 0) + 1
        self.wake()

    async def export_onnx(self, version: Version) -> bytes:
        from driftline.inference.trunks.export import classifier_to_onnx

        trunk = await self._models.trunk_to_export(self.stage.model)
        heads = Heads.from_bytes(await self.versions.weights(version))
        exit = self._exits.best
        head = heads.exits[exit]
        return await in_thread(classifier_to_onnx, self.stage, trunk, exit, head, heads.classes)

    def examiner(self) -> HeadExaminer:
        crops = self._crops
        known = self.name, self._maker, self.classes, self._exits.best
        return HeadExaminer(*known, crops.pool.examples, crops.is_held_out)

    def _start_over(self, loss: NotFoundError) -> None:
        """Go on without the crops that its versions were fitted to."""
        self._timeline.mark(MarkKind.DAMAGE, f"{loss} Its crops are collected again.", self.name)
        self._crops.save()
        if self.is_taught and self.versions.serving:
            # A head fitted to people's few answers alone would forget all that the teacher taught.
            self._answered = False
            self.versions.notes(self._bank.active)["settled"] = False

    async def _resume(self) -> None:
        state = self.versions.state
        if self.condition and self.versions.notes(self.condition).get("version"):
            fitted = self.versions.notes(self.condition).get(_REVISION, 0)
            self._answered |= fitted != state.get(_REVISION, 0)
        self._recent.clear()
        self._fresh = 0
        self._offer_variants()

    async def _learn(self) -> None:
        while True:
            await self._until(self._refit_is_due)
            was_answered = self._answered
            await self._refit()
            self._offer_variants()
            self.save()
            self._crops.save()
            if was_answered:
                await self._pause(_ANSWERS_GAP_S)

    def _refit_is_due(self) -> bool:
        if not self.progress.learning and not self._policy.adapts:
            return False
        due = self._fresh >= (_FRESH_LEARNING if self.progress.learning else _FRESH_STEADY)
        return (due or self._answered) and bool(self._trainable_classes())

    def _trainable_classes(self) -> tuple[str, ...]:
        """None where people have shown only one class, since all would be given that one."""
        labels = {
            example.label for example in self._crops.to_train_on((*self.classes, NOT_AN_OBJECT))
        }
        classes = tuple(name for name in self.classes if name in labels)
        if len(classes) < (1 if self.stage.taught else 2):
            return ()
        return (*classes, NOT_AN_OBJECT) if NOT_AN_OBJECT in labels else classes

    async def _overrule(self) -> None:
        if self.is_taught:
            examples = self._crops.pool.examples
            self._crops.overrulings = await self._slack.in_thread(partial(Overrulings, examples))

    def _fit(self, examples: Sequence[CropExample], classes: tuple[str, ...]) -> Steps[Heads]:
        if sees_colours(self.stage):
            return (yield from head_rounds.fit_with_colours(examples, classes))
        overruled = [e for e in self._crops.overrulings.apply(examples) if e.label in classes]
        yield
        return (yield from head_rounds.fit(overruled, classes, self.condition or self._bank.active))

    async def _refit(self) -> None:
        answered = self._answered
        revision = self.versions.state.get(_REVISION, 0)
        self._fresh = 0
        self._answered = False
        self._knows_more |= answered
        await self._overrule()
        if not (classes := self._trainable_classes()):
            return
        examples = self._crops.to_train_on(classes)
        steps = self._fit(examples, classes)
        if answered:
            await self._update(steps, examples)
            self.versions.notes(self.condition or self._bank.active)[_REVISION] = revision
            return
        with self._in_training():
            heads = await self._slack.run(steps, self.weight)
        # A person's answer makes this candidate stale.
        await self._until(lambda: self._answered or len(self._later(examples)) >= _JUDGING)
        if not self._answered:
            gain = await self._judge(heads, examples)
            self.progress.finish_round(gain, waiting=self.versions.is_waiting)

    async def _update(self, fitting: Steps[Heads], examples: Sequence[CropExample]) -> None:
        """A person is waiting to see it, so the next frame waits too, if it has the time."""
        async with self._slack.turn(self.name, self._update_ns) as at_once:
            start_ns = time.monotonic_ns()
            with self._in_training():
                heads = await self._slack.run(fitting, at_once=at_once)
            try:
                await self._judge(heads, examples, at_once=at_once)
            except OutageError:
                self._answered = True
                raise
            if at_once:
                self._update_ns = round(1.25 * (time.monotonic_ns() - start_ns))
            else:  # One slow update must not rule out all later ones.
                self._update_ns = (self._update_ns + _UPDATE_NS) // 2

    def _later(self, trained_on: Sequence[CropExample]) -> list[CropExample]:
        after_s = max(example.time_s for example in trained_on) + HELD_OUT_GAP_S
        return [example for example in self._recent if example.time_s > after_s]

    async def _judge(
        self, candidate: Heads, trained_on: Sequence[CropExample], *, at_once: bool = False
    ) -> float:
        """Returns what its promotion gained on the teacher's labels."""
        serving = self.versions.current
        condition = self.condition or self._bank.active
        tracks = {example.track for example in trained_on if example.track >= 0}
        trusted = [e for e in self._crops.trusted(condition) if e.track not in tracks]
        rivals = (serving, candidate)
        later = self._crops.overrulings.apply(self._later(trained_on))
        evidence = await self._slack.run(
            head_rounds.weigh(rivals, self._exits.best, later, tracks, trusted), at_once=at_once
        )
        verdict = (gate.judge_answered if self._knows_more else gate.judge)(evidence)
        if verdict.promote:
            verdict = verdict if serving else replace(verdict, before=None)
            people_labels = len({example.sample for example in trained_on} - {None})
            await self.versions.promote(candidate.to_bytes(), verdict, people_labels, condition)
            self._knows_more = False
        return evidence.later.gain * verdict.promote

    def _offer_variants(self) -> None:
        worth = self._exits.worth_serving()
        accuracies = {exit_name(exit): max(round(value, 2), 0.01) for exit, value in worth.items()}
        quality = Quality(accuracies, self._accuracy_floor, self.is_learning)
        if quality != self._quality:
            self._quality = quality
            self._tell_scheduler(SetQuality(self._timeline.camera, self.name, quality))

    async def load(self, data: bytes) -> Heads:
        return Heads.from_bytes(data)

    def install(self, model: Heads, version: Version) -> None:
        name = f"v{version.number}"
        is_corrected = version.people_labels > 0
        self._inbox.post(InstallHeads(self.name, model, name, is_corrected))
        self._offer_variants()
