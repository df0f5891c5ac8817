"""One camera's use of the time that frames leave over."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import TypeVar

from driftline.concurrency.cpu import CpuAccount
from driftline.concurrency.tasks import in_thread
from driftline.execution.dispatcher import Dispatcher, Steps
from driftline.learning.lockstep import Lockstep

T = TypeVar("T")

_PROMPTLY = 4.0
"""The claim on the slack of short work that a label or a verdict is waiting for."""
_LABELLING = 1.0
"""As much as the most urgent training, which is of no use without labels."""
_STARVED_CORES = 0.15
"""With less, recovering from drift takes minutes, and the user should know."""


class Slack:
    """What it is given runs on another thread, so that may change only what it has made itself."""

    def __init__(self, dispatcher: Dispatcher, camera: str, in_lockstep: bool) -> None:
        self.account = CpuAccount()
        self.lockstep = Lockstep(is_on=in_lockstep)
        self.starting = False
        """A camera's start must not wait for slack, since a full machine may have none."""
        self._dispatcher = dispatcher
        self._camera = camera

    @property
    def is_starved(self) -> bool:
        return self._dispatcher.slack_cores(self._camera) < _STARVED_CORES

    @property
    def is_overloaded(self) -> bool:
        return self._dispatcher.scheduler.is_overloaded

    @property
    def is_on_gpu(self) -> bool:
        return self._dispatcher.device_of(self._camera) != "cpu"

    def cores_for(self, weight: float) -> float:
        """What one more job of this weight would get."""
        return 1.0 if self.lockstep.is_on else self._dispatcher.slack_for(weight, self._camera)

    async def run(
        self,
        steps: Steps[T],
        weight: float = _PROMPTLY,
        account: CpuAccount | None = None,
        *,
        at_once: bool = False,
        on_device: bool = False,
    ) -> T:
        """`at_once` is for work that a partition is standing aside for.

        Steps that run a network go `on_device`: to the camera's partition, if it is on a GPU.
        """
        # A round of training has an account of its own, and is no part of a start.
        if at_once or (self.starting and account is None):
            return await self.in_thread(partial(_all_at_once, steps))
        stream = self._camera if on_device else None
        account = account or self.account
        return await self._dispatcher.in_slack(steps, weight, account, stream=stream)

    async def label(self, steps: Steps[T]) -> T:
        """For a teacher on the camera's own device."""
        return await self._dispatcher.in_slack(
            steps, _LABELLING, self.account, stream=self._camera, is_labelling=True
        )

    async def in_thread(self, work: Callable[[], T]) -> T:
        """For what cannot be cut into steps."""
        return await in_thread(self.account.charge, work)

    def turn(self, stage: str, cost_ns: int) -> AbstractAsyncContextManager[bool]:
        """Yields whether the stage's next frame waits for the block, for `cost_ns` at most."""
        if self.starting:
            return nullcontext(False)
        return self._dispatcher.updates.turn(self._camera, stage, cost_ns)


def _all_at_once(steps: Steps[T]) -> T:
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: T = end.value
        return result
