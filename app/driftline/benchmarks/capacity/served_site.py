"""A real `driftline serve` on RTSP cameras that start from learned models."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from driftline.benchmarks.capacity.learned import LearnedFolder, serve_cameras
from driftline.benchmarks.capacity.scenes import Footage
from driftline.benchmarks.process_tree import cpu_s_by_process
from driftline.benchmarks.rtsp_publisher import RtspPublisher
from driftline.benchmarks.rtsp_rig import RtspRig
from driftline.benchmarks.serve_process import ServeProcess

_CONNECT_LIMIT_S = 120
"""A camera that has had no frame by then is measured all the same, and misses every frame."""
_SETTLE_S = 10
"""From the last camera's first frame, for the teacher to load and the backlog to clear."""


@dataclass(frozen=True, slots=True)
class Contender:
    """None leaves each to `serve`: this release, its own number of engines, and all the cores."""

    python: Path | None = None
    engines: int | None = None
    cores: int | None = None

    def __str__(self) -> str:
        chosen = {"--engines": self.engines, "--cores": self.cores}
        flags = (f"{flag} {value}" for flag, value in chosen.items() if value)
        return " ".join([str(self.python or "This release"), *flags])


@dataclass(frozen=True, slots=True)
class ServedSite:
    server: ServeProcess
    rig: RtspRig
    publisher: RtspPublisher

    @property
    def rig_cpu_s(self) -> float:
        return sum(cpu_s_by_process(self.rig.server_pid).values()) + self.publisher.cpu_s

    def settle(self) -> None:
        give_up_s = time.monotonic() + _CONNECT_LIMIT_S
        while time.monotonic() < give_up_s:
            if all(any(each["frames"].values()) for each in self.server.get("/api/cameras")):
                break
            time.sleep(1)
        time.sleep(_SETTLE_S)

    def admits_another(self, pipeline: str) -> bool:
        camera = {"name": "one more", "source": self.rig.url("one-more"), "pipeline": pipeline}
        return bool(self.server.post("/api/advice", camera)["fits"])

    def add(self, scene: Footage) -> bool:
        """As the dashboard does. False if admission refuses it."""
        url = self.publisher.publish(scene.name, scene.clip)
        camera = {"name": scene.name, "source": url, "pipeline": scene.pipeline}
        return self.server.is_accepted("/api/cameras", camera)


@contextmanager
def served_site(
    contender: Contender,
    learned: LearnedFolder,
    scenes: Sequence[Footage],
    to_come: Sequence[Footage] = (),
) -> Iterator[ServedSite]:
    """The scenes `to_come` get their models too, so that they can be added."""
    with ExitStack() as stack:
        # The rig's work grows with the cameras, so on fewer cores it is held to those as well.
        stack.enter_context(held_to(contender.cores))
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="driftline-bench-")), "data")
        learned.copy_to(folder, [*scenes, *to_come])
        rig = stack.enter_context(RtspRig())
        publisher = stack.enter_context(RtspPublisher(rig))
        cameras = {x.name: (publisher.publish(x.name, x.clip), x.pipeline) for x in scenes}
        arguments = ("--engines", contender.engines) if contender.engines else ()
        server = stack.enter_context(serve_cameras(folder, cameras, contender.python, arguments))
        yield ServedSite(server, rig, publisher)


@contextmanager
def held_to(cores: int | None) -> Iterator[None]:
    """Holds this thread, and the threads and programs that it starts, to its first few cores."""
    if cores is None:
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
