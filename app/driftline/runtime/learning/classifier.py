"""Learns the heads of one of a camera's classify stages."""

import time
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from driftline.adaptation import gate
from driftline.adaptation.agreement import Tally
from driftline.adaptation.crop_pool import CropExample, CropPool
from driftline.adaptation.heads import ExitScores, Heads
from driftline.adaptation.labels import kind_names
from driftline.adaptation.track_looks import Look, TrackLooks, TrackRecord
from driftline.domain.errors import NotFoundError
from driftline.domain.pipeline import REGIONS
from driftline.domain.samples import NOT_AN_OBJECT, Sample
from driftline.domain.versions import Version
from driftline.runtime.classify_stage import Classifying, exit_name, places_of
from driftline.runtime.dispatcher import Steps
from driftline.runtime.learning import head_rounds
from driftline.runtime.learning.crop_lessons import CropLessons, taught_boxes
from driftline.runtime.learning.desk import PROMPTLY, Desk, Lesson
from driftline.runtime.learning.learner import HELD_OUT_GAP_S, HOLD_OUT_EVERY, Learner
from driftline.runtime.sight import Classified, Sight
from driftline.runtime.threads import in_thread
from driftline.scheduling.events import SetQuality
from driftline.scheduling.specs import Quality

_FRESH_LEARNING = 8
_FRESH_STEADY = 60
_JUDGING = 2 * gate.ENOUGH
_SAVE_EVERY_S = 60.0


class ClassifierLearner(Learner[Heads]):
    def __init__(self, desk: Desk, classifying: Classifying) -> None:
        stage = self.stage = classifying.stage
        shape = (stage.model.source, stage.model.size, stage.upstream == REGIONS)
        super().__init__(desk, stage.name, shape)
        self.seen = TrackLooks()
        self._classifying = classifying
        self._pool = CropPool()
        self._recent: deque[CropExample] = deque(maxlen=10 * _JUDGING)
        self._ended: deque[TrackRecord] = deque(maxlen=20)
        self._fresh = 0
        self._answered = False
        self._saved = self._pool.examples, time.monotonic()
        self._quality: Quality | None = None

    @property
    def is_taught(self) -> bool:
        return self.stage.taught

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.stage.classes, *self.versions.added_classes)))

    async def load(self, answered: Sequence[Sample]) -> None:
        """Read the stored crops, and bring them up to date with the answers in the database."""
        services, detect = self.desk.services, self.desk.pipeline.detect
        trunk = await services.library.trunk(self.stage.model)
        self._lessons = CropLessons(self.stage, trunk, kind_names(detect) if detect else ())
        self._exits = ExitScores(len(trunk.dims))
        with suppress(NotFoundError):
            data = await services.disk(services.store.blobs.get, self._pool_key)
            self._pool = await in_thread(CropPool.from_bytes, data)
        said = {s.id: {n for _, n in taught_boxes(s, self.name, self.classes)} for s in answered}
        known: dict[int, set[str]] = {}
        for example in self._pool.examples:
            known.setdefault(example.sample or 0, set()).add(example.label)
        stale = {key for key, labels in known.items() if key and said.get(key) != labels}
        self._pool.remove(lambda example: example.sample in stale)
        self._answered = bool(stale)
        missing = [s for s in answered if said[s.id] and said[s.id] != known.get(s.id)]
        await self.learn_from(missing)

    async def catch_up(self) -> None:
        """Fit to answers that no version has learned yet, before the first frame is served."""
        if self._answered and self._trainable_classes() and not self.versions.pinned:
            self.condition = self.desk.bank.active
            await self._round()
            self.condition = 0

    def see(self, sight: Sight, part: Classified) -> list[Sample]:
        """Keep served crops. Returns the answers whose tracks have ended, with more to teach."""
        if part.crops is not None:
            found = sight.found[part.looked]
            places = places_of(self.stage, found.boxes, sight.size)
            for track, crop, place in zip(found.tracks.tolist(), part.crops, places, strict=True):
                if track >= 0:
                    self.seen.see(track, Look(crop, place, sight.frame.time_s))
        ended = self.seen.end_all_but(sight.live_tracks)
        self._ended.extend(record for record in ended if record.taught and not record.answered)
        return [record.answered for record in ended if record.answered]

    def prepare(self, lesson: Lesson) -> Steps[None]:
        if self.stage.taught:
            lesson.crops[self.name] = yield from self._lessons.from_teacher(lesson)
            ended = [self._ended.popleft() for _ in range(len(self._ended))]
            lesson.spread[self.name] = yield from self._lessons.along_tracks(ended)

    def tally(self, lesson: Lesson) -> Tally:
        heads, examples = self.versions.current, lesson.crops.get(self.name, [])
        return head_rounds.tally_heads(heads, self._exits.best, examples) if heads else Tally()

    def take(self, lesson: Lesson) -> None:
        def placed(examples: Sequence[CropExample]) -> list[CropExample]:
            kept = (e for e in examples if not self.seen.is_answered(e.track))
            return [replace(example, condition=self.condition) for example in kept]

        examples = placed(lesson.crops.get(self.name, []))
        if (heads := self.versions.current) and examples:
            exits = range(len(heads.exits))
            self._exits.observe([head_rounds.tally_heads(heads, n, examples) for n in exits])
        for example in examples:
            self.seen.teach(example.track, example.label)
        self._pool.add([*placed(lesson.spread.get(self.name, [])), *examples])
        self._recent.extend(examples)
        self._fresh += len(examples)
        self._offer_exits()
        self.wake()

    def agrees(self, tally: Tally, *, objects: bool) -> bool:
        # The frame's objects may all be for other stages.
        return super().agrees(tally, objects=False)

    async def learn_from(self, samples: Sequence[Sample]) -> None:
        blobs = self.desk.services.store.blobs
        made = await self.desk.in_slack(
            self._lessons.from_people(samples, self.classes, blobs, self.seen)
        )
        ids = {sample.id for sample in samples}
        for sample in samples:
            if record := self.seen.asked(sample.id):
                record.answered = sample if sample.answer else None
        before = len(self._pool.examples)
        held_out = {e.sample: e.held_out for e in self._pool.examples if e.sample is not None}
        # A person outranks the teacher along the whole track.
        tracks = {example.track for example in made if example.track >= 0}
        self._pool.remove(lambda e: e.sample in ids or (e.sample is None and e.track in tracks))
        self._answered |= bool(made) or len(self._pool.examples) < before
        answers = {e.sample: e.label for e in self._pool.examples if e.sample is not None}
        counts = Counter(answers.values())
        for example in made:
            if example.sample is not None and example.sample not in held_out:
                counts[example.label] += 1
                held_out[example.sample] = counts[example.label] % HOLD_OUT_EVERY == 0
        self._pool.add([replace(e, held_out=held_out[e.sample or 0]) for e in made])
        self.wake()

    async def stop(self) -> None:
        await super().stop()
        self._save_pool()

    async def export_onnx(self, version: Version) -> bytes:
        from driftline.inference.trunks.export import classifier_to_onnx

        trunk = await self.desk.services.library.trunk(self.stage.model)
        heads = Heads.from_bytes(await self.versions.weights(version))
        head = heads.exits[0]
        return await in_thread(classifier_to_onnx, trunk, 0, head.matrix, head.bias, heads.classes)

    async def _resume(self, start_from: int | None) -> None:
        self._recent.clear()
        self._fresh = 0
        self._offer_exits()

    async def _learn(self) -> None:
        await self._until(self._round_is_due)
        await self._round()
        self._offer_exits()
        self.save()
        if time.monotonic() - self._saved[1] > _SAVE_EVERY_S:
            self._save_pool()

    def _round_is_due(self) -> bool:
        if not self.progress.learning and not self.desk.policy.adapts:
            return False
        due = self._fresh >= (_FRESH_LEARNING if self.is_learning else _FRESH_STEADY)
        return (due or self._answered) and bool(self._trainable_classes())

    def _trainable_classes(self) -> tuple[str, ...]:
        """None where people have shown only one class, since all would be given that one."""
        labels = {example.label for example in self._pool.examples if not example.held_out}
        classes = tuple(name for name in self.classes if name in labels)
        if len(classes) < (1 if self.stage.taught else 2):
            return ()
        return (*classes, NOT_AN_OBJECT) if NOT_AN_OBJECT in labels else classes

    async def _round(self) -> None:
        classes, answered = self._trainable_classes(), self._answered
        examples = [e for e in self._pool.examples if e.label in classes and not e.held_out]
        self._fresh, self._answered = 0, False
        self.training += 1
        try:
            steps = head_rounds.fit(examples, classes, self.condition)
            candidate = await self.desk.in_slack(steps, PROMPTLY if answered else self.weight)
        finally:
            self.training -= 1
        after_s = max(example.time_s for example in examples) + HELD_OUT_GAP_S

        def later() -> list[CropExample]:
            return [example for example in self._recent if example.time_s > after_s]

        # A person who has just answered is waiting to see it, and makes this candidate stale.
        await self._until(lambda: answered or self._answered or len(later()) >= _JUDGING)
        if self._answered and not answered:
            return
        trusted = [
            e for e in self._pool.examples if e.held_out and e.condition in (0, self.condition)
        ]
        serving, tracks = self.versions.current, {e.track for e in examples if e.track >= 0}
        evidence = head_rounds.weigh(serving, candidate, self._exits.best, later(), tracks, trusted)
        verdict = gate.judge(evidence, knows_more=answered)
        if verdict.promote:
            verdict = verdict if serving else replace(verdict, before=None)
            people_labels = len({example.sample for example in examples} - {None})
            await self.versions.promote(candidate.to_bytes(), verdict, people_labels)
        self.verdicts += 1
        if not answered:
            self.progress.finish_round(evidence.later.gain * verdict.promote)

    def _offer_exits(self) -> None:
        worth = self._exits.worth_serving()
        accuracies = {exit_name(exit): max(round(value, 2), 0.01) for exit, value in worth.items()}
        quality = Quality(accuracies, self.desk.pipeline.accuracy_floor, self.is_learning)
        if quality != self._quality:
            self._quality = quality
            self.desk.services.dispatcher.send(SetQuality(self.desk.spec.name, self.name, quality))

    @property
    def _pool_key(self) -> str:
        return f"crops/{self.versions.id}.npz"

    def _save_pool(self) -> None:
        if self._pool.examples is not self._saved[0]:
            self._saved = self._pool.examples, time.monotonic()
            pool, services = CropPool(self._pool.examples), self.desk.services
            services.disk.later(lambda: services.store.blobs.put(self._pool_key, pool.to_bytes()))

    def _load(self, data: bytes) -> Heads:
        return Heads.from_bytes(data)

    def _install(self, model: Heads, version: Version) -> None:
        self._classifying.install(model, f"v{version.number}")
