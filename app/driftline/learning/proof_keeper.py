"""Works out what the last sitting changed in one stage's model, while somebody is looking."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.claims import (
    Claim,
    Outcome,
    compare_held_out,
    count_corrections,
    mistakes,
)
from driftline.concurrency.cpu import CpuAccount
from driftline.concurrency.tasks import Tasks, in_thread
from driftline.domain.errors import DamagedError, NotFoundError
from driftline.domain.proof import Proof
from driftline.learning.examiners import Examiner
from driftline.learning.sittings import BREAK_S, Sitting
from driftline.learning.slack import Slack
from driftline.learning.versions import Versions

_WEIGHT = 1.0
"""Its claim on the slack: below that of the learning that it reports on."""
_MOST_SHARE = 0.1
"""Of a core, however often versions come."""
_ENDED_EVERY_S = 30.0
"""An ended sitting changes only when a label is deleted, which nothing announces."""


class ProofKeeper:
    def __init__(self, versions: Versions[Any], bank: ConditionBank, slack: Slack) -> None:
        self._versions = versions
        self._bank = bank
        self._slack = slack
        self._proof: Proof | None = None
        self._readings: dict[int, dict[Claim, str]] = {}
        """By version."""
        self._made_of: object = None
        self._made_s = -math.inf
        self._rest_until_s = -math.inf
        self._tasks = Tasks()
        self._account = CpuAccount()

    def latest(self, examiner: Callable[[], Examiner] | None) -> Proof | None:
        """Returns at once. Given an `examiner`, it brings the proof up to date for next time."""
        if examiner and not len(self._tasks) and time.monotonic() >= self._rest_until_s:
            self._tasks.start(self._refresh(examiner))
        return self._proof

    async def stop(self) -> None:
        await self._tasks.cancel()

    async def _refresh(self, examiner: Callable[[], Examiner]) -> None:
        if (sitting := await self._versions.sitting()) is None:
            self._proof = None
            return
        made_of = sitting, self._versions.by_condition()
        has_ended = time.time() - sitting.last_at > BREAK_S
        is_fresh = made_of == self._made_of and time.monotonic() - self._made_s < _ENDED_EVERY_S
        if has_ended and is_fresh:
            return
        spent_s = self._account.cpu_s
        self._proof = await self._work_out(sitting, examiner())
        self._made_of = made_of
        self._made_s = time.monotonic()
        self._rest_until_s = self._made_s + (self._account.cpu_s - spent_s) / _MOST_SHARE

    async def _work_out(self, sitting: Sitting, examiner: Examiner) -> Proof | None:
        samples = await self._versions.sittings.answers_of(sitting)
        claims = await in_thread(self._account.charge, partial(examiner.claims, samples))
        noted = self._versions.by_condition()
        earlier = [_version_for(claim, sitting.before) for claim in claims]
        later = [_version_for(claim, noted) for claim in claims]
        has_served = examiner.served_before(sitting)
        needed: dict[int, list[Claim]] = {}
        for claim, old, new in zip(claims, earlier, later, strict=True):
            for number in {old, new} if has_served else {new} - {old}:
                if number is not None:
                    needed.setdefault(number, []).append(claim)
        readings = {n: await self._read(n, some, examiner) for n, some in needed.items()}
        self._readings = readings

        outcomes = []
        for claim, old, new in zip(claims, earlier, later, strict=True):
            before = readings[old].get(claim, claim.shown) if old and has_served else claim.shown
            now = readings[new].get(claim) if new and new != old else before
            is_elsewhere = claim.sample.question.condition not in (0, self._bank.active)
            is_held_out = examiner.is_held_out(claim.sample.id)
            if now is not None or new == old:
                is_waiting = is_elsewhere and new == old
                outcomes.append(Outcome(claim, before, now, is_held_out, is_waiting))
        if not outcomes:
            return None
        return Proof(
            sitting.began_at,
            sitting.before.get("0") if has_served else None,
            noted.get("0"),
            len({each.claim.sample.id for each in outcomes}),
            count_corrections(outcomes, held_out=False),
            count_corrections(outcomes, held_out=True),
            compare_held_out(outcomes),
            mistakes(outcomes, corrections=True),
            mistakes(outcomes, corrections=False),
        )

    async def _read(
        self, number: int, claims: Sequence[Claim], examiner: Examiner
    ) -> dict[Claim, str]:
        """Each version is asked about each claim once."""
        known = self._readings.get(number, {})
        readings = {claim: known[claim] for claim in claims if claim in known}
        if new := [claim for claim in claims if claim not in known]:
            with suppress(DamagedError, NotFoundError):
                weights = await self._versions.weights(await self._versions.get(number))
                steps = examiner.examine(weights, new)
                readings |= await self._slack.run(steps, _WEIGHT, self._account, on_device=True)
        return readings


def _version_for(claim: Claim, by_condition: dict[str, int]) -> int | None:
    return by_condition.get(str(claim.sample.question.condition), by_condition.get("0"))
