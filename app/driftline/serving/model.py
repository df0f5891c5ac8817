"""What every served model has, whether it is one network or a whole pipeline."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from driftline.domain.serving import ServedConfig, Tensor
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.request_work import Call
from driftline.execution.terms import RequestOptions
from driftline.serving.statistics import Statistics


class Model:
    """One loaded version. Used on the event loop only."""

    def __init__(
        self, dispatcher: Dispatcher, config: ServedConfig, version: int, backend: str
    ) -> None:
        self.config = config
        self.version = version
        self.backend = backend
        self.statistics = Statistics()
        self._dispatcher = dispatcher
        self._users = 0
        self._is_retired = False
        # A reload serves beside the load that it replaces, until that has no requests left.
        self._id = f"v2/{config.name}/{version}"
        while self._id in dispatcher.models:
            self._id += "'"

    async def infer(self, call: Call, options: RequestOptions) -> Mapping[str, Tensor]:
        """All its outputs for `call.inputs`, which have been checked. Raises `UserError`."""
        raise NotImplementedError

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if self._is_retired:
                self.retire()

    def retire(self) -> None:
        """Leave the scheduler, once the requests that it has accepted are answered."""
        self._is_retired = True
        if not self._users:
            self._leave()

    def _leave(self) -> None:
        self._dispatcher.remove_model(self._id)
