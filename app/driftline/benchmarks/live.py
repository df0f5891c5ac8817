"""Runs the real engine from an empty data folder, and keeps all that it reports."""

import asyncio
import gc
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeAlias

from driftline.adaptation.gate import Verdict
from driftline.adaptation.trust import Trust
from driftline.domain.cameras import CameraSpec, CameraState
from driftline.domain.frames import Frame
from driftline.domain.history import Mark, MarkKind
from driftline.domain.results import FrameResult, Status
from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.engine.running_camera import RunningCamera
from driftline.storage.folder import unusable
from driftline.storage.store import Store

_SUM_EVERY_NS = 100_000_000
_FREEZE_EVERY = 4000
_SHOWN_OBJECTS = 2  # One may be a mistake of the teacher's.


class Learned(NamedTuple):
    weights: bytes
    size: list[int] | None
    trust: dict[str, Any] | None
    """A student's, without which its copy would leave every frame to the teacher."""


Models: TypeAlias = dict[str, Learned]
"""By stage."""


class LiveRun:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.results: defaultdict[str, list[FrameResult]] = defaultdict(list)
        self.states: defaultdict[str, list[CameraState]] = defaultdict(list)
        """One for each result."""
        self.learning_s: defaultdict[str, list[float]] = defaultdict(list)
        """At each result: the CPU time that the whole site had spent on learning."""
        self._summed = (0, 0.0)
        self._kept = 0
        engine.listen(self._keep)

    @property
    def site_learning_s(self) -> float:
        return sum(camera.learning.spent_s for camera in self.engine.running.values())

    @property
    def is_trusted(self) -> bool:
        """Whether every camera is live, and its student serves all that it has seen move."""
        cameras = self.engine.running.values()
        return all(each.state is CameraState.LIVE and _is_trusted(each) for each in cameras)

    @property
    def is_settled(self) -> bool:
        cameras = self.engine.running.values()
        return not any(x.is_learning for camera in cameras for x in camera.learning.learners)

    def marks(self, camera: str, *kinds: MarkKind) -> list[Mark]:
        marks = self.engine.recorder.marks
        return [mark for mark in marks if mark.camera == camera and mark.kind in kinds]

    async def until(self, condition: Callable[[], bool], limit_s: float) -> float | None:
        """The seconds that it took to come true. None if it did not."""
        start_s = time.monotonic()
        while not condition():
            if time.monotonic() - start_s > limit_s:
                return None
            await asyncio.sleep(0.2)
        return round(time.monotonic() - start_s, 1)

    async def watch(self, seconds: float) -> dict[str, list[FrameResult]]:
        """The results of the next so many seconds."""
        before = {name: len(results) for name, results in self.results.items()}
        await asyncio.sleep(seconds)
        return {name: results[before.get(name, 0) :] for name, results in self.results.items()}

    def forget(self) -> None:
        for kept in (self.results, self.states, self.learning_s):
            kept.clear()

    def _keep(self, frame: Frame, result: FrameResult) -> None:
        self.results[result.camera].append(result)
        self._kept += 1
        if self._kept % _FREEZE_EVERY == 0:
            gc.freeze()  # Or collecting over all that is kept here would stall what is measured.
        camera = self.engine.running.get(result.camera)
        self.states[result.camera].append(camera.state if camera else CameraState.OFFLINE)
        if frame.arrived_ns - self._summed[0] > _SUM_EVERY_NS:
            self._summed = frame.arrived_ns, self.site_learning_s
        self.learning_s[result.camera].append(self._summed[1])


def _is_trusted(camera: RunningCamera) -> bool:
    if (detector := camera.learning.detector) is None:
        return True
    # A class that the scene never shows cannot be earned, and costs the teacher nothing.
    shown = [x for x in detector.trust.records if x.is_trusted or x.objects >= _SHOWN_OBJECTS]
    return bool(shown) and all(record.is_trusted for record in shown)


@asynccontextmanager
async def live_run(
    specs: Sequence[CameraSpec], options: Options, cache: Path | None = None
) -> AsyncIterator[LiveRun]:
    """`cache` is another data folder's cache of converted models, to share."""
    with _empty_data_folder(cache) as folder, Store.open(folder) as store:
        async with Engine(store, options) as engine:
            run = LiveRun(engine)
            await engine.prepare(specs)
            for camera in engine.running.values():
                camera.begin()
            yield run


@contextmanager
def _empty_data_folder(cache: Path | None) -> Iterator[str]:
    with TemporaryDirectory(prefix="driftline-bench-") as folder:
        if cache:
            try:
                cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise unusable(cache.parent, error) from None
            Path(folder, "cache").symlink_to(cache.absolute())
        yield folder


async def models_of(camera: RunningCamera) -> Models:
    serving = ((x, x.versions.serving) for x in camera.learning.learners)
    detector = camera.learning.detector
    trust = {detector.name: detector.trust.to_json()} if detector else {}
    return {
        x.name: Learned(
            await x.versions.weights(version), x.versions.state.get("size"), trust.get(x.name)
        )
        for x, version in serving
        if version
    }


async def adopt(engine: Engine, spec: CameraSpec, models: Models) -> None:
    """Start a camera on a copy of another's models, which it goes on to retrain."""
    await engine.prepare([spec])
    camera = engine.running[spec.name]
    for learner in camera.learning.learners:
        if learned := models.get(learner.name):
            learner.versions.state["size"] = learned.size
            await learner.versions.promote(learned.weights, Verdict(True, None, None), 0, 1)
    if (detector := camera.learning.detector) and (learned := models.get(detector.name)):
        detector.record.trust = Trust(detector.stage.labels, learned.trust)
    camera.begin()


def sample_cameras(count: int, source: str = "sample:day?") -> list[CameraSpec]:
    return [CameraSpec(f"sample-{n}", f"{source}seed={n}", "traffic") for n in range(1, count + 1)]


def on_time(results: Sequence[FrameResult]) -> float:
    due = [result for result in results if result.status is not Status.SKIPPED]
    return round(sum(result.status is Status.ON_TIME for result in due) / max(len(due), 1), 4)
