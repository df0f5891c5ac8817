"""A node's side of `camera.NAME`: it answers the calls that the head has received."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from driftline.domain.errors import UserError
from driftline.domain.serving import Tensor
from driftline.execution.request_work import Call, RequestWork
from driftline.execution.terms import RequestOptions
from driftline.serving.camera_models import CameraModels
from driftline.serving.model import Model


@dataclass(slots=True)
class CallOutcome:
    parts: list[RequestWork]
    """Their sizes and times alone, on the head's clock, for its statistics and traces."""
    outputs: Mapping[str, Tensor] = field(default_factory=dict)
    error: UserError | None = None


class CameraCalls:
    def __init__(self, models: CameraModels) -> None:
        self._models = models
        self._open: dict[str, Model] = {}

    async def answer(
        self, camera: str, call: Call, options: RequestOptions, sent_ns: int | None
    ) -> CallOutcome:
        """`sent_ns` is the time on the head's clock, if that is another machine's."""
        ahead_ns = 0 if sent_ns is None else time.monotonic_ns() - sent_ns
        call.receive_start_ns += ahead_ns
        if camera not in self._open:
            self._open[camera] = self._models.open(camera)
        model = self._open[camera]
        outcome = CallOutcome([])
        try:
            with model.in_use():
                outcome.outputs = await model.infer(call, options)
        except UserError as error:
            outcome.error = error
        sent: dict[RequestWork | None, RequestWork] = {}
        for part in call.parts:
            sent[part] = _for_head(part, sent.get(part.parent), ahead_ns)
        outcome.parts = list(sent.values())
        return outcome

    def forget(self, camera: str) -> None:
        if model := self._open.pop(camera, None):
            model.retire()


def _for_head(part: RequestWork, parent: RequestWork | None, ahead_ns: int) -> RequestWork:
    def there(ns: int) -> int:
        return ns and ns - ahead_ns

    return RequestWork(
        part.model,
        None,
        part.items,
        stage=part.stage,
        parent=parent,
        queued_ns=there(part.queued_ns),
        start_ns=there(part.start_ns),
        input_end_ns=there(part.input_end_ns),
        output_start_ns=there(part.output_start_ns),
        end_ns=there(part.end_ns),
        partition=part.partition,
        leads_items=part.leads_items,
    )
