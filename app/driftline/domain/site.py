"""What the HTTP server may ask of a running site."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from driftline.domain.cameras import CameraSpec
from driftline.domain.frames import Frame, Picture
from driftline.domain.listeners import Listener
from driftline.domain.results import FrameResult
from driftline.domain.samples import Answer, Sample
from driftline.domain.status import Advice, CameraStatus, ModelStatus, NodeStatus, PartitionStatus
from driftline.domain.stills import Still
from driftline.domain.vitals import SiteVitals


class Site(Protocol):
    """Called on the event loop only. Refusals are `UserError`s."""

    def cameras(self) -> Sequence[CameraStatus]: ...

    def partitions(self) -> Sequence[PartitionStatus]: ...

    def nodes(self) -> Sequence[NodeStatus]:
        """Empty with one engine."""

    def vitals(self) -> SiteVitals: ...

    def listen(self, listener: Listener, camera: str | None = None) -> Callable[[], None]:
        """Hear of a camera's results, or all, in frame order, until the function is called.

        The listener runs on the event loop, and must return at once. With several engines, each
        result that it hears costs a message, and the frame comes without its pixels.
        """

    async def latest_results(self) -> Mapping[str, tuple[Frame, FrameResult]]:
        """Each camera's newest frame that was due for analysis. Its pixels may be left out."""

    async def view(self, camera: str, longest_px: int) -> tuple[Frame, FrameResult] | None:
        """One camera's, with pixels enough to be shown at this size."""

    async def still(self, camera: str) -> Still | None:
        """That frame, as a person may teach from it. None before the first."""

    def push(self, camera: str, picture: Picture) -> None:
        """Hand over a picture for a camera whose source is `browser`."""

    async def advise(self, spec: CameraSpec, replacing: str | None = None) -> Advice: ...

    async def add_camera(self, spec: CameraSpec) -> None: ...

    async def update_camera(self, spec: CameraSpec, renamed: Mapping[str, str] = {}) -> None:
        """Change, pause or resume the camera of that name. It keeps what it has learned.

        `renamed` has the new names of its zones, lines and regions, for alerts to follow.
        """

    async def remove_camera(self, camera: str) -> None: ...

    async def answer(self, sample_id: int, answer: Answer | None) -> Sample:
        """Store a person's answer, then learn from it. None takes an answer back."""

    async def learn_from(self, samples: Sequence[Sample]) -> None:
        """Learn from answered samples that have just been stored, on every camera that shares
        a lesson with theirs."""

    async def add_class(self, camera: str, stage: str, name: str) -> None: ...

    async def models(self) -> Sequence[ModelStatus]: ...

    async def serve_version(self, camera: str, stage: str, number: int) -> None:
        """Approve a pending version, or roll back to an earlier one and pin it."""

    async def reject_version(self, camera: str, stage: str, number: int) -> None: ...

    async def pin(self, camera: str, stage: str, pinned: bool) -> None: ...

    async def export_onnx(self, camera: str, stage: str, number: int) -> bytes: ...
