"""An engine in this process whose cameras have stopped learning, and what they cost it."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from driftline.benchmarks.capacity.scenes import Footage
from driftline.benchmarks.live import LiveRun, Models, adopt
from driftline.benchmarks.rtsp_rig import RtspRig
from driftline.benchmarks.truth import FPS
from driftline.concurrency.cpu_clocks import process_cpu_s
from driftline.concurrency.tasks import in_thread
from driftline.domain.cameras import CameraSpec
from driftline.domain.results import FrameResult, Status

_DRAIN_S = 3


@dataclass(frozen=True, slots=True)
class Interval:
    results: dict[str, list[FrameResult]]
    cameras: int
    seconds: float
    serving_s: float
    """All of the engine's process's CPU time but learning's."""
    learning_s: float
    """The teacher's included."""
    stages_s: Counter[str]

    @property
    def frames(self) -> int:
        return sum(r.status is not Status.SKIPPED for r in chain(*self.results.values()))

    @property
    def on_time(self) -> float:
        """Of the frames that were due, whether or not they ever arrived."""
        served = sum(r.status is Status.ON_TIME for r in chain(*self.results.values()))
        # A window's edges may cut one frame off each camera's count.
        due = max(self.frames, self.cameras * (int(self.seconds * FPS) - 1))
        return round(served / due, 4)

    @property
    def objects(self) -> float:
        found = sum(len(result.objects) for result in chain(*self.results.values()))
        return round(found / max(self.frames, 1), 1)

    @property
    def frame_ms(self) -> float:
        return self.serving_s * 1000 / max(self.frames, 1)

    def by_stage_ms(self) -> dict[str, float]:
        stages = {**self.stages_s, "the rest": self.serving_s - sum(self.stages_s.values())}
        return {name: round(s * 1000 / max(self.frames, 1), 2) for name, s in stages.items()}


class BenchSite:
    def __init__(self, run: LiveRun, rig: RtspRig, models: Models) -> None:
        self.run = run
        self.engine = run.engine
        self._rig = rig
        self.models = models
        self.urls: dict[str, str] = {}

    async def publish(self, name: str, scene: Footage) -> str:
        self.urls[name] = await in_thread(self._rig.publish, name, scene.clip)
        return self.urls[name]

    async def add(self, name: str, scene: Footage) -> None:
        """Its models are pinned, so that what is scored was never trained on."""
        await adopt(self.engine, CameraSpec(name, self.urls[name], scene.pipeline), self.models)
        camera = self.engine.running[name]
        camera.learning.policy.adapts = False  # Or it would still ask for labels.
        for stage in camera.pipeline.stages:
            await self.engine.pin(name, stage.name, True)

    async def drop_cameras(self) -> None:
        """Their streams go on."""
        for name in list(self.engine.running):
            await self.engine.drop(name)
            self.run.results.pop(name, None)

    def cut_streams(self, names: Sequence[str] = ()) -> None:
        for name in names or list(self.urls):
            self._rig.cut(name)
            del self.urls[name]

    async def measure(self, seconds: float) -> Interval:
        cameras = list(self.engine.running.values())
        await self.run.until(lambda: all(camera.meter.analysed for camera in cameras), 60)
        await asyncio.sleep(_DRAIN_S)

        def read() -> tuple[float, float, Counter[str]]:
            here_s = sum(camera.learning.slack.account.cpu_s for camera in cameras)
            stages = sum((camera.meter.spent_ns for camera in cameras), Counter[str]())
            return process_cpu_s() - here_s, self.run.site_learning_s, stages

        before = read()
        results = await self.run.watch(seconds)
        after = read()
        stages: Counter[str] = Counter()
        stages.update({name: ns / 1e9 for name, ns in (after[2] - before[2]).items()})
        return Interval(
            results, len(cameras), seconds, after[0] - before[0], after[1] - before[1], stages
        )
