"""Work that is taken a step at a time, in the slack."""

import asyncio
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from typing import Any

from driftline.concurrency.cpu import CpuAccount
from driftline.execution.batch_runs import call_in
from driftline.inference.cuda.partitions import GpuPartition
from driftline.scheduling.specs import JobSpec


@dataclass(frozen=True, slots=True)
class SlackJob:
    spec: JobSpec
    steps: Generator[None, None, Any]
    account: CpuAccount
    result: asyncio.Future[Any]

    def step(self, partition: GpuPartition | None) -> Callable[[], None] | None:
        """On a worker. If that was the last, returns what to call on the event loop."""
        try:
            return self.account.charge(partial(call_in, partition, self._advance))
        except Exception as error:
            return partial(self.result.set_exception, error)

    def _advance(self) -> Callable[[], None] | None:
        try:
            next(self.steps)
        except StopIteration as end:
            return partial(self.result.set_result, end.value)
        return None
