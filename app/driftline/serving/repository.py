"""The models that clients can call, and which of them are loaded."""

from __future__ import annotations

import asyncio
import gc
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from driftline.camera.batches import offer_detector
from driftline.concurrency.tasks import Tasks, in_thread, log_failure
from driftline.config.manifests import load_manifest
from driftline.config.names import quoted
from driftline.config.pipelines import bundled_pipelines, load_pipeline
from driftline.config.repository import model_folders, read_model
from driftline.domain.errors import ModelError, NotFoundError, UserError
from driftline.domain.manifests import Batching, ClassifierManifest
from driftline.domain.pipeline import Pipeline
from driftline.domain.serving import RequestError, ServedConfig, UnavailableError
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.model_store import ModelStore
from driftline.inference.backends.interface import summarise
from driftline.serving.camera_models import CAMERA_PREFIX, CameraModels
from driftline.serving.model import Model
from driftline.serving.pipeline_model import PipelineModel
from driftline.serving.tensor_model import load_tensor_model

log = logging.getLogger(__name__)

_RESNET = "resnet18"
_LOADS_AT_ONCE = 2


class Listing(NamedTuple):
    name: str
    version: str
    state: str
    reason: str


@dataclass(slots=True)
class _Slot:
    versions: dict[int, Model] = field(default_factory=dict)
    loading: asyncio.Task[None] | None = None
    is_lazy: bool = True
    """Whether using it loads it. Not so once it has been unloaded."""
    failure: str = ""

    def replace(self, versions: dict[int, Model]) -> None:
        for model in self.versions.values():
            model.retire()
        self.versions = versions


class Repository:
    """Create it on the event loop, and use it with `async with`.

    The models in `folder` load in the background from the start. The bundled ones and the
    cameras' load when they are first used.
    """

    def __init__(
        self,
        dispatcher: Dispatcher,
        models: ModelStore,
        cameras: CameraModels,
        folder: Path | None = None,
        resources: Mapping[str, int] | None = None,
    ) -> None:
        self.dispatcher = dispatcher
        self._models = models
        self._cameras = cameras
        self.slack_share = cameras.slack_share
        self._folder = folder and folder.absolute()
        self._folders = model_folders(self._folder) if self._folder else {}
        self._resources = resources or {}
        pipelines = (name for name in bundled_pipelines() if load_pipeline(name).detect)
        self._bundled = (_RESNET, *pipelines)
        self._slots: dict[str, _Slot] = {}
        self._first_loads: list[asyncio.Task[None]] = []
        self._turns = asyncio.Semaphore(_LOADS_AT_ONCE)
        self._tasks = Tasks()
        if resources:
            self.dispatcher.set_resources(resources)

    async def __aenter__(self) -> Repository:
        self._first_loads = [self._start_loading(name) for name in self._folders]
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._tasks.cancel()

    @property
    def is_ready(self) -> bool:
        """Whether each model that was there at the start has loaded, or failed to."""
        return all(task.done() for task in self._first_loads)

    def loaded(self) -> list[Model]:
        """Safe on any thread."""
        return [model for slot in list(self._slots.values()) for model in slot.versions.values()]

    async def versions(self, name: str) -> Mapping[int, Model]:
        """Waits if it is being loaded for the first time. Raises `UserError`."""
        slot = self._slot(name)
        if not slot.versions and (slot.loading or slot.is_lazy):
            await asyncio.wait([slot.loading or self._start_loading(name)])
        if not slot.versions:
            cause = slot.failure or "It was unloaded. Load it again."
            raise UnavailableError(f"Model {quoted(name)} is not ready. {cause}")
        return slot.versions

    async def get(self, name: str, version: str = "") -> Model:
        """The newest version, unless one is named."""
        versions = await self.versions(name)
        for number in sorted(versions, reverse=True):
            if version in ("", str(number)):
                return versions[number]
        raise NotFoundError(
            f"Request for unknown model: {quoted(name)} has no version {quoted(version)} loaded. "
            f"Use one of {', '.join(map(str, versions))}."
        )

    async def index(self) -> list[Listing]:
        await self._rescan()
        cameras = (CAMERA_PREFIX + name for name in self._cameras.cameras())
        listings = []
        for name in dict.fromkeys((*self._folders, *self._slots, *self._bundled, *cameras)):
            if self._is_known(name):
                listings += _listings(name, self._slot(name))
        return listings

    async def load(self, name: str, config: str | None = None) -> None:
        """Load it, or load it again. If that fails, what was loaded before goes on serving."""
        await self._rescan()
        slot = self._slot(name)
        if config is not None and name not in self._folders:
            raise RequestError(f"Only a model in the repository takes a config, not {name!r}.")
        while slot.loading:
            await asyncio.wait([slot.loading])
        await asyncio.shield(self._start_loading(name, config))

    async def unload(self, name: str) -> None:
        """The requests that it has accepted are still answered."""
        slot = self._slot(name)
        while slot.loading:
            await asyncio.wait([slot.loading])
        slot.replace({})
        slot.is_lazy = False
        slot.failure = ""

    def _is_known(self, name: str) -> bool:
        if name in self._folders or name in self._bundled:
            return True
        if name.startswith(CAMERA_PREFIX):
            return name.removeprefix(CAMERA_PREFIX) in self._cameras.cameras()
        return name in self._slots and bool(self._slots[name].versions)

    def _slot(self, name: str) -> _Slot:
        if not self._is_known(name):
            if gone := self._slots.pop(name, None):
                gone.replace({})
            raise NotFoundError(
                f"Request for unknown model: {quoted(name)} is not found. See the repository index."
            )
        if name not in self._slots:
            is_new = name in self._folders
            failure = "It is new in the repository. Load it." if is_new else ""
            self._slots[name] = _Slot(is_lazy=not is_new, failure=failure)
        return self._slots[name]

    async def _rescan(self) -> None:
        if self._folder:
            self._folders = await in_thread(model_folders, self._folder)

    def _start_loading(self, name: str, config: str | None = None) -> asyncio.Task[None]:
        slot = self._slot(name)
        slot.loading = self._tasks.start(self._load(name, slot, config), quiet=True)
        return slot.loading

    async def _load(self, name: str, slot: _Slot, override: str | None) -> None:
        versions: dict[int, Model] = {}
        try:
            if name.startswith(CAMERA_PREFIX) and name not in self._folders:
                versions[1] = self._cameras.open(name.removeprefix(CAMERA_PREFIX))
            else:
                async with self._turns:
                    config = await self._config(name, override)
                    self._check_resources(config)
                    for number in config.versions:
                        versions[number] = await self._load_version(config, number)
        except Exception as error:
            for model in versions.values():
                model.retire()
            if not isinstance(error, UserError):
                log_failure(error)
            slot.failure = str(error) if isinstance(error, UserError) else f"{summarise(error)}."
            log.error("Model %s did not load. %s", name, slot.failure)
            raise ModelError(f"Model {quoted(name)} did not load. {slot.failure}") from None
        finally:
            slot.loading = None
        for note in versions[max(versions)].config.notes:
            log.warning("%s", note)
        slot.replace(versions)
        slot.failure = ""
        # A full garbage collection over all that a load has imported would make frames late.
        gc.freeze()

    async def _config(self, name: str, override: str | None) -> ServedConfig:
        if name in self._folders:
            return await in_thread(read_model, self._folders[name], override)
        if name == _RESNET:
            return await in_thread(_bundled_resnet)
        if name in self._bundled:
            return ServedConfig(name, {1: await in_thread(load_pipeline, name)})
        raise ModelError("Its folder is no longer in the repository. Put it back.")

    async def _load_version(self, config: ServedConfig, number: int) -> Model:
        source = config.versions[number]
        if not isinstance(source, Pipeline):
            return await load_tensor_model(self.dispatcher, self._models, config, number)
        if source.detect is None:
            raise ModelError("Its regions belong to a camera. Call that, as camera.NAME.")
        await offer_detector(self._models, source.detect)
        return PipelineModel(self.dispatcher, self._models, config)

    def _check_resources(self, config: ServedConfig) -> None:
        for need in (need for group in config.instances for need in group.resources):
            if need.count > self._resources.get(need.name, need.count):
                raise ModelError(
                    f"It needs {need.count} of the resource {need.name!r}, and there are only "
                    f"{self._resources[need.name]}. Raise --rate-limit-resource."
                )


def _bundled_resnet() -> ServedConfig:
    source = ClassifierManifest(_RESNET, load_manifest(_RESNET).source, size=224)
    return ServedConfig(_RESNET, {1: source}, max_batch=32, batching=Batching(preferred=(4,)))


def _listings(name: str, slot: _Slot) -> list[Listing]:
    if slot.versions:
        versions = slot.versions.items()
        return [Listing(name, str(n), "READY", " ".join(m.config.notes)) for n, m in versions]
    if slot.loading:
        return [Listing(name, "", "LOADING", "")]
    if slot.is_lazy and not slot.failure:
        return [Listing(name, "1", "READY", "")]
    return [Listing(name, "", "UNAVAILABLE", slot.failure or "unloaded")]
