"""The benchmark's parts, in one run."""

import asyncio
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from driftline.benchmarks.capacity import scenes
from driftline.benchmarks.capacity.frame_cost import STREAMS, frame_costs
from driftline.benchmarks.capacity.learned import LearnedFolder
from driftline.benchmarks.capacity.peer_export import peer_models
from driftline.benchmarks.capacity.ramp import Ramp
from driftline.benchmarks.capacity.scaling import engines_gain
from driftline.benchmarks.capacity.served_site import Contender, held_to
from driftline.benchmarks.truth import FPS
from driftline.concurrency.cpu import usable_cores
from driftline.domain.errors import ConfigError

METHOD = (
    "RTSP cameras at 5 fps and a 500 ms SLO, from MediaMTX on the same cores. One camera of each "
    "kind of scene learns from nothing, and the others start from a copy of its models. "
    f"`busy` and `still` are {STREAMS} streams with learning stopped. A frame's cost is "
    "all of the process's CPU time but learning's. Bare PyAV and the peer then read the same "
    "streams. The peer is YOLO11n in int8 on OpenVINO with Driftline's tracker and classifier; "
    "its weights are random, so it is only timed. The still scene is the empty road with noise, "
    "at the busy clip's bit rate and at CRF 23. In `substreams` every camera shows its own "
    "scene and keeps learning, and `mixed` makes one sample camera in four 1080p at 15 fps. Each "
    "step is a new `driftline serve`, which holds its cameras if 99% of the frames due are on "
    "time. Memory is that of all its processes, with shared pages counted once."
)
_REUSED = " The models of {} were learned in an earlier run, perhaps by other code."
_GUESS_A_CORE = 12
"""Cameras. A poor guess only costs steps."""


@dataclass(frozen=True, slots=True)
class CapacitySetup:
    parts: Collection[str]
    seconds: float
    cache_dir: Path
    peer_python: Path | None
    ours: Contender
    baselines: Sequence[Path]
    """A Python for each other release."""
    baseline_guesses: Sequence[int]
    guess: int | None
    learned_dir: Path | None
    """Where learned models are kept from run to run."""

    @property
    def cores(self) -> int:
        return self.ours.cores or usable_cores()

    @property
    def engines(self) -> int:
        """Of the part that compares several with one."""
        return self.ours.engines or self.cores


def bench_capacity(setup: CapacitySetup) -> dict[str, Any]:
    _check(setup)
    with TemporaryDirectory(prefix="driftline-learned-") as scratch:
        return _CapacityRun(setup, setup.learned_dir or Path(scratch)).figures()


def _check(setup: CapacitySetup) -> None:
    if (setup.ours.cores or "engines" in setup.parts) and not hasattr(os, "sched_setaffinity"):
        raise ConfigError("--cores and --part engines need Linux, to hold a server to its cores.")
    if setup.cores > usable_cores():
        raise ConfigError(f"--cores is {setup.cores}, but there are {usable_cores()}. Give fewer.")
    if "engines" in setup.parts and not 2 <= setup.engines <= setup.cores:
        raise ConfigError(
            "--part engines needs two engines or more, and a core for each. "
            f"--engines comes to {setup.engines}, and --cores to {setup.cores}."
        )


class _CapacityRun:
    def __init__(self, setup: CapacitySetup, learned_dir: Path) -> None:
        self._setup = setup
        self._clips = setup.cache_dir / "capacity"
        self._learned = {
            python: LearnedFolder(learned_dir, setup.cache_dir, python)
            for python in (None, *setup.baselines)
        }
        self._busy = scenes.busy(self._clips)
        self._ramps: dict[tuple[str, Contender], Ramp] = {}

    def figures(self) -> dict[str, Any]:
        setup = self._setup
        parts = setup.parts
        peers = peer_models(self._clips, setup.peer_python)
        ours = self._learned[None]
        reused = ours.kinds()
        figures: dict[str, Any] = {
            "footage": self._busy.truth.name,
            "cores": setup.cores,
            "live_after_s": self._learn_busy(ours),
        }
        for mix in ("substreams", "mixed"):
            if mix in parts:
                figures[mix] = self._most_cameras(mix)
        if "overload" in parts:
            ramp = self._searched("substreams", setup.ours)
            figures["overload"] = ramp.overload() if ramp.most else None
            figures["admission"] = ramp.admission()
        if "engines" in parts:
            cores = None if setup.engines == usable_cores() else setup.engines
            several = self._searched("substreams", Contender(None, setup.engines, cores))
            single = self._ramp("substreams", Contender(None, engines=1, cores=1))
            figures["engines"] = engines_gain(several, single, setup.engines)
        # Last, since it leaves an engine's libraries in this process to share the servers' pages.
        if "frame" in parts:
            models = ours.models(self._busy.early)
            with held_to(setup.ours.cores):
                costs = frame_costs(self._busy, models, peers, setup.cache_dir, setup.seconds)
                figures |= asyncio.run(costs)
        return figures | {"method": METHOD + (_REUSED.format(", ".join(reused)) if reused else "")}

    def _most_cameras(self, mix: str) -> dict[str, Any]:
        ours = self._searched(mix, self._setup.ours)
        figures = {
            "decoding_alone_cores_a_camera": ours.decoding_cores_a_camera(),
            "memory_a_camera_mb": ours.memory_a_camera_mb(),
        }
        baselines = {}
        guesses = iter(self._setup.baseline_guesses)
        for python in self._setup.baselines:
            theirs = self._ramp(mix, replace(self._setup.ours, python=python, engines=None))
            theirs.search(next(guesses, max(ours.most, 1)))
            ratio = round(ours.most / theirs.most, 2) if theirs.most else None
            baselines[str(python)] = {"ours_over_it": ratio, **theirs.figures()}
        return ours.figures() | figures | ({"baselines": baselines} if baselines else {})

    def _searched(self, mix: str, contender: Contender) -> Ramp:
        """Parts that need the same search share it."""
        if (mix, contender) not in self._ramps:
            ramp = self._ramps[mix, contender] = self._ramp(mix, contender)
            ramp.search(self._setup.guess or _GUESS_A_CORE * self._setup.cores)
        return self._ramps[mix, contender]

    def _ramp(self, mix: str, contender: Contender) -> Ramp:
        learned = self._learned[contender.python]
        self._learn_busy(learned)
        for scene in islice(scenes.site(self._clips, self._busy.late, with_full_hd=False), 3):
            learned.learn(scene)
        cameras = scenes.site(self._clips, self._busy.late, with_full_hd=mix == "mixed")
        return Ramp(contender, learned, cameras, self._setup.seconds)

    def _learn_busy(self, learned: LearnedFolder) -> float | None:
        return learned.learn(self._busy.early, frames=self._busy.span[0] - FPS)
