"""What a head serves to clients: `camera.NAME` on that camera's node, and the rest itself."""

import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from driftline.cluster.head import ClusterSite
from driftline.cluster.links import UnreachableError
from driftline.cluster.node import Node
from driftline.config.names import quoted
from driftline.domain.serving import OverloadError, ServedConfig, Tensor, UnavailableError
from driftline.engine.camera_edits import named
from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.request_work import Call
from driftline.execution.terms import RequestOptions
from driftline.serving.camera_models import CAMERA_PREFIX, removed
from driftline.serving.model import Model
from driftline.serving.pipeline_model import with_pipeline_tensors
from driftline.serving.repository import Repository
from driftline.storage.store import Store

_MOST_CALLS = 64
"""For one camera at a time, which is about what its engine can answer in its queue's 2 s. More
are refused here, since even to refuse an image would cost that engine's event loop its copy."""


@asynccontextmanager
async def head_models(
    site: ClusterSite,
    store: Store,
    options: Options,
    folder: Path | None,
    resources: Mapping[str, int],
) -> AsyncIterator[Repository]:
    """Its engine has no camera, and loads only the models that clients call."""
    options = replace(options, scheduler_log=None, siblings=site.siblings)
    async with Engine(store, options, traces=site.traces) as engine:
        dispatcher = engine.dispatcher
        # Its scheduler cannot see the frames of other processes, so the system's must favour them.
        dispatcher.gives_way = True
        cameras = _RoutedModels(site, dispatcher)
        async with Repository(dispatcher, engine.model_store, cameras, folder, resources) as models:
            yield models


class _RoutedModels:
    """Implements `CameraModels`."""

    def __init__(self, site: ClusterSite, dispatcher: Dispatcher) -> None:
        self._site = site
        self._dispatcher = dispatcher

    def cameras(self) -> Collection[str]:
        return self._site.remotes.keys()

    def open(self, camera: str) -> Model:
        return _RoutedModel(self._site, self._dispatcher, camera)

    def slack_share(self) -> float:
        return max(1 - self._site.busy_cores_here() / len(self._dispatcher.partitions), 0.0)


class _RoutedModel(Model):
    def __init__(self, site: ClusterSite, dispatcher: Dispatcher, camera: str) -> None:
        pipeline = named(site.remotes, camera).config.read_pipeline()
        config = with_pipeline_tensors(ServedConfig(CAMERA_PREFIX + camera, {1: pipeline}))
        super().__init__(dispatcher, config, 1, "pipeline")
        self._site = site
        self._camera = camera

    async def infer(self, call: Call, options: RequestOptions) -> Mapping[str, Tensor]:
        if (remote := self._site.remotes.get(self._camera)) is None:
            raise removed(self._camera)
        if self._users > _MOST_CALLS:
            raise OverloadError(
                f"Exceeds maximum queue size: model {call.model} is overloaded. Try again later."
            )
        try:
            holder = remote.running_on()
            sent_ns = None if holder.machine.is_local else time.monotonic_ns()
            outcome = await holder.call(Node.infer, self._camera, call, options, sent_ns)
        except UnreachableError as error:
            raise UnavailableError(f"Model {quoted(call.model)} is not ready. {error}") from None
        for part in outcome.parts:
            part.partition = part.partition and f"{holder.name}/{part.partition}"
        call.parts = outcome.parts
        if outcome.error:
            raise outcome.error
        return outcome.outputs

    def _leave(self) -> None:
        """This process's scheduler never had it."""
