"""The labelling queue, and people's answers."""

import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import ColumnElement, Connection, Select, func, insert, select, tuple_, update

from driftline.domain.errors import ConflictError, NotFoundError
from driftline.domain.history import ScorePoint
from driftline.domain.samples import Answer, Question, Reason, Sample
from driftline.storage.audits import audit_score
from driftline.storage.blob_rows import delete_rows
from driftline.storage.blobs import BlobStore
from driftline.storage.database import Database
from driftline.storage.sample_rows import BATCH, answer_values, question_values, sample_from
from driftline.storage.tables import samples

AUDIT_EVERY = 5
"""One place in this many, in the queue and under the cap, belongs to the random audit."""

_INSERTED_AT_ONCE = 500
"""Rows. Every other writer waits for an import, which a statement for each row would prolong."""

_AUDIT = samples.c.reason == Reason.AUDIT.value
_ANSWERED = samples.c.answered_at.is_not(None)
_WAITING = ~_ANSWERED & ~samples.c.skipped
_NEWEST = (samples.c.asked_at.desc(), samples.c.id.desc())
_MOST_URGENT = (samples.c.priority.desc(), *_NEWEST)


@dataclass(frozen=True, slots=True)
class Askable:
    """What can be answered today. Questions outlive their cameras, stages and objects."""

    classifiers: Collection[tuple[str, str]]
    """Cameras and their classify stages that have classes."""
    objects: Mapping[tuple[str, str], Collection[str]]
    """By camera and detect stage."""


class Samples:
    """An unknown id raises `NotFoundError`. A `camera` or `stage` of None means all of them."""

    def __init__(self, database: Database, blobs: BlobStore) -> None:
        self._database = database
        self._blobs = blobs

    def add(self, question: Question, answer: Answer | None = None) -> Sample:
        """Store a question whose blobs are already stored, with its answer if it has one."""
        return self.add_all([(question, answer)])[0]

    def add_all(self, asked: Iterable[tuple[Question, Answer | None]]) -> list[Sample]:
        """Like `add`, in one transaction: all are stored, or none."""
        now = time.time()
        rows = (question_values(q) | answer_values(answer, now) for q, answer in asked)
        added: list[Sample] = []
        with self._database.write() as connection:
            while batch := list(islice(rows, _INSERTED_AT_ONCE)):
                stored = connection.execute(insert(samples).returning(samples), batch)
                added += map(sample_from, stored)
        return sorted(added, key=lambda sample: sample.id)

    def get(self, sample_id: int) -> Sample:
        with self._database.read() as connection:
            return _get(connection, sample_id)

    def find(self, ids: Collection[int]) -> list[Sample]:
        """Those of them that are still stored."""
        with self._database.read() as connection:
            return _fetch(connection, select(samples).where(samples.c.id.in_(ids)))

    def answer(self, sample_id: int, answer: Answer | None, at: float | None = None) -> Sample:
        """Returns once the answer is on the disk. None takes back an answer or a skip."""
        return self._change(sample_id, answer_values(answer, time.time() if at is None else at))

    def answer_all(self, answers: Sequence[tuple[Sample, Answer | None]]) -> list[Sample]:
        """In one transaction, unless someone has answered one of them since it was read.

        Those that have been dropped since are left out.
        """
        now = time.time()
        changed = []
        with self._database.write() as connection:
            for read, answer in answers:
                this = samples.c.id == read.id
                for stored in _fetch(connection, select(samples).where(this)):
                    if stored.answer != answer:
                        check_unchanged(stored, read.answered_at)
                        _update(connection, this, answer_values(answer, now))
                    changed.append(_get(connection, read.id))
        return changed

    def skip_all(self, ids: Collection[int]) -> None:
        with self._database.write() as connection:
            _update(connection, samples.c.id.in_(ids) & ~_ANSWERED, {"skipped": True})

    def skip(self, sample_id: int) -> Sample:
        """Take it out of the queue. It can still be answered until `trim` drops it."""
        return self._change(sample_id, {"skipped": True})

    def queue(
        self,
        camera: str | None = None,
        stage: str | None = None,
        limit: int = 50,
        *,
        askable: Askable | None = None,
        only: Collection[int] | None = None,
        without: Collection[int] = (),
    ) -> list[Sample]:
        """What to ask next: highest priority first, with the newest audit in every fifth place."""
        scope = _scope(camera, stage)
        waiting = select(samples).where(*scope, _WAITING, samples.c.id.not_in(without)).limit(limit)
        if askable is not None:
            waiting = waiting.where(_can_be_answered(askable))
        if only is not None:
            waiting = waiting.where(samples.c.id.in_(only))
        with self._database.read() as connection:
            audits = deque(_fetch(connection, waiting.where(_AUDIT).order_by(*_NEWEST)))
            others = deque(_fetch(connection, waiting.where(~_AUDIT).order_by(*_MOST_URGENT)))
            # Places count on from those dealt with, or a client that only ever takes the head of
            # the queue would never reach an audit.
            done = _count(connection, *scope, ~_WAITING)
        mixed: list[Sample] = []
        while len(mixed) < limit and (audits or others):
            audits_turn = (done + len(mixed) + 1) % AUDIT_EVERY == 0
            mixed.append((audits if audits and (audits_turn or not others) else others).popleft())
        return mixed

    def answered(
        self, camera: str | None = None, stage: str | None = None, limit: int | None = None
    ) -> list[Sample]:
        """In the order they were answered. With `limit`, the latest so many."""
        query = select(samples).where(*_scope(camera, stage), _ANSWERED).limit(limit)
        latest_first = query.order_by(samples.c.answered_at.desc(), samples.c.id.desc())
        with self._database.read() as connection:
            return _fetch(connection, latest_first)[::-1]

    def trim(self, camera: str, keep: int) -> int:
        """Drop all but `keep` of a camera's unanswered samples, and say how many went.

        Skipped ones go first, then the lowest priority, then the oldest. Audits keep their share
        and go by age alone, so that they stay a random draw. A blob goes with the last sample
        that names it: add all of a frame's questions before trimming.
        """
        unanswered = select(samples.c.id).where(samples.c.camera == camera, ~_ANSWERED)
        waiting = unanswered.where(_WAITING)
        with self._database.write() as connection:
            audits = connection.scalars(waiting.where(_AUDIT).order_by(*_NEWEST)).all()
            others = connection.scalars(waiting.where(~_AUDIT).order_by(*_MOST_URGENT)).all()
            skipped = connection.scalars(unanswered.where(~_WAITING).order_by(*_NEWEST)).all()
            share = keep // AUDIT_EVERY
            doomed = [*audits[:share], *others, *audits[share:], *skipped][keep:]
            if not doomed:
                return 0
            _, unused = delete_rows(connection, samples, samples.c.id.in_(doomed))
        # After the commit: a crash may leave a stray file, but never a sample without a picture.
        self._blobs.delete_all(unused)
        return len(doomed)

    def accuracy_over_time(
        self, camera: str | None, start: float, end: float, max_points: int = 24
    ) -> list[ScorePoint]:
        """Each stage's accuracy in equal spans of time, dated by the span's last audit."""
        width_s = max(end - start, 1e-3) / max_points
        spans: dict[tuple[str, str, int], list[Sample]] = defaultdict(list)
        during = samples.c.asked_at.between(start, end)
        query = select(samples).where(*_scope(camera, None), _AUDIT, _ANSWERED, during)
        with self._database.read() as connection:
            answered = _fetch(connection, query.order_by(samples.c.asked_at))
        for audit in answered:
            asked = audit.question
            span = min(int((asked.asked_at - start) / width_s), max_points - 1)
            spans[asked.camera, asked.stage, span].append(audit)
        points = [
            ScorePoint(name, stage, audits[-1].question.asked_at, score)
            for (name, stage, _), audits in spans.items()
            if (score := audit_score(audits)) is not None
        ]
        return sorted(points, key=lambda point: point.at)

    def _change(self, sample_id: int, values: dict[str, object]) -> Sample:
        with self._database.write() as connection:
            _get(connection, sample_id)
            _update(connection, samples.c.id == sample_id, values)
            return _get(connection, sample_id)


def check_unchanged(sample: Sample, answered_at: float | None) -> None:
    """`answered_at` is that of the sample as the person saw it."""
    if sample.answered_at != answered_at:
        raise ConflictError(
            f"Someone else has changed this label (no. {sample.id}) since you saw it, "
            "and their change was kept. Open it again to see it."
        )


def _update(connection: Connection, where: ColumnElement[bool], values: dict[str, object]) -> None:
    # The batch is written out, since an older import is known by the time that this changes.
    connection.execute(update(samples).where(where).values(values | {"batch": BATCH}))


def _can_be_answered(askable: Askable) -> ColumnElement[bool]:
    stage = tuple_(samples.c.camera, samples.c.stage)
    guess = tuple_(samples.c.camera, samples.c.stage, samples.c.guess)
    objects = [(*where, label) for where, labels in askable.objects.items() for label in labels]
    return (
        stage.in_(list(askable.classifiers))
        | (stage.in_(list(askable.objects)) & samples.c.guess.is_(None))
        | guess.in_(objects)
    )


def _scope(camera: str | None, stage: str | None) -> list[ColumnElement[bool]]:
    wanted = ((samples.c.camera, camera), (samples.c.stage, stage))
    return [column == value for column, value in wanted if value is not None]


def _fetch(connection: Connection, query: Select[tuple[object]]) -> list[Sample]:
    return [sample_from(row) for row in connection.execute(query)]


def _count(connection: Connection, *where: ColumnElement[bool]) -> int:
    return connection.scalar(select(func.count()).select_from(samples).where(*where)) or 0


def _get(connection: Connection, sample_id: int) -> Sample:
    query = select(samples).where(samples.c.id == sample_id)
    found = _fetch(connection, query) if 0 < sample_id < 2**63 else []
    if not found:
        raise NotFoundError(
            f"This question (no. {sample_id}) is gone: it was deleted, or made way for newer ones."
        )
    return found[0]
