"""The cameras' own models, which clients call as `camera.NAME`."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Protocol

from driftline.config.names import quoted
from driftline.domain.errors import NotFoundError
from driftline.domain.serving import ServedConfig
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.model_store import ModelStore
from driftline.serving.model import Model
from driftline.serving.pipeline_model import PipelineModel, ServedCamera

CAMERA_PREFIX = "camera."


class CameraModels(Protocol):
    """On the event loop, wherever the cameras run."""

    def cameras(self) -> Collection[str]: ...

    def open(self, camera: str) -> Model:
        """It answers with whatever the camera has learned by the time of each call."""

    def slack_share(self) -> float:
        """The part of this machine's cores that the cameras leave for clients."""


class OwnCameraModels:
    """Implements `CameraModels` for the cameras of this process's engine."""

    def __init__(
        self, dispatcher: Dispatcher, models: ModelStore, cameras: Mapping[str, ServedCamera]
    ) -> None:
        self._dispatcher = dispatcher
        self._models = models
        self._cameras = cameras

    def cameras(self) -> Collection[str]:
        return self._cameras.keys()

    def open(self, camera: str) -> Model:
        config = ServedConfig(CAMERA_PREFIX + camera, {1: self._camera(camera).graph.pipeline})
        return PipelineModel(self._dispatcher, self._models, config, partial(self._camera, camera))

    def slack_share(self) -> float:
        return self._dispatcher.scheduler.slack_share()

    def _camera(self, name: str) -> ServedCamera:
        if name not in self._cameras:
            raise removed(name)
        return self._cameras[name]


def removed(camera: str) -> NotFoundError:
    return NotFoundError(f"The camera of model {quoted(CAMERA_PREFIX + camera)} has been removed.")
