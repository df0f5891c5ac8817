"""What can be watched of the workers and of clients' calls. Times are `time.monotonic_ns`."""

from collections.abc import Sequence
from typing import Protocol

from driftline.execution.request_work import Call
from driftline.scheduling.actions import RunBatch, RunStep


class Observer(Protocol):
    """Called on the event loop, and must return at once."""

    def batch(self, batch: RunBatch, works: Sequence[object], start_ns: int, end_ns: int) -> None:
        """With the work of each request, before any of it is published or answered."""

    def step(self, step: RunStep, start_ns: int, end_ns: int) -> None: ...

    def call(self, call: Call) -> None:
        """Its reply has been sent."""
