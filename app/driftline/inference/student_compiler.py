"""Turns a student's weights into the fastest detector that agrees with torch."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import safetensors.torch
import torch

from driftline.domain.arrays import Image
from driftline.domain.detections import Detections
from driftline.domain.errors import ModelError
from driftline.domain.manifests import BackendName
from driftline.inference.backends.architecture import Architecture
from driftline.inference.backends.interface import Runner, Target
from driftline.inference.backends.registry import available_backends
from driftline.inference.profiler import Probe, fastest, outputs_close, race
from driftline.inference.student import StudentNet, Weights, decode, input_size

Size: TypeAlias = tuple[int, int]

_WIDESCREEN = input_size(16, 9)


def save_weights(weights: Weights) -> bytes:
    return safetensors.torch.save({name: value.contiguous() for name, value in weights.items()})


def load_weights(data: bytes) -> Weights:
    return safetensors.torch.load(data)


def label_count(weights: Weights) -> int:
    return len(weights["head.bias"]) - 4


def net_from(weights: Weights) -> StudentNet:
    net = StudentNet(label_count(weights))
    net.load_state_dict(weights)
    return net.to(memory_format=torch.channels_last).eval()


@dataclass(frozen=True, slots=True, eq=False)
class Student:
    """One version, ready for pictures of one size."""

    weights: Weights
    size: Size
    runner: Runner

    def detect(self, picture: Image, background: Image) -> Detections:
        return decode(self.runner(picture[None], background[None])[0][0])


class StudentCompiler:
    """Shared by a site's cameras. The backends race once, and each shape is traced once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._architectures: dict[tuple[int, Size, BackendName], Architecture] = {}
        self.backend: BackendName | None = None
        self.cost_ms: float | None = None

    def compile(self, weights: Weights, size: Size) -> Student:
        with self._lock:
            backend = self.backend or self._choose_backend(label_count(weights), size)
            return Student(weights, size, self._runner(weights, size, backend))

    def warm_up(self, labels: int, size: Size = _WIDESCREEN) -> None:
        """Do now what would make the first compilation for this shape slow."""
        if (labels, size, self.backend) not in self._architectures:
            self.compile(StudentNet(labels).state_dict(), size)

    def to_onnx(self, weights: Weights, size: Size) -> bytes:
        with self._lock:
            return self._architecture(label_count(weights), size, "torch").to_onnx(weights)

    def _runner(self, weights: Weights, size: Size, backend: BackendName) -> Runner:
        runner = self._architecture(label_count(weights), size, backend).compile(weights)
        blank = np.zeros((1, size[1], size[0], 3), np.uint8)
        runner(blank, blank)  # The first call allocates, and no frame should wait for that.
        return runner

    def _architecture(self, labels: int, size: Size, backend: BackendName) -> Architecture:
        key = (labels, size, backend)
        if key not in self._architectures:
            blank = np.zeros((1, size[1], size[0], 3), np.uint8)
            net = StudentNet(labels)
            self._architectures[key] = Architecture(net, [blank, blank], backend=backend)
        return self._architectures[key]

    def _choose_backend(self, labels: int, size: Size) -> BackendName:
        net = StudentNet(labels).eval()
        noise = np.random.default_rng(0).integers(256, size=(2, 1, *size[::-1], 3), dtype=np.uint8)
        with torch.no_grad():
            expected = [net(*torch.from_numpy(noise)).numpy()]
        candidates: dict[Target, Callable[[], Runner]] = {
            Target(name): partial(self._runner, net.state_dict(), size, name)
            for name in available_backends()
        }
        trials, _ = race(candidates, Probe(list(noise), expected, outputs_close), patience_s=3)
        best = fastest(trials)
        if best is None:
            raise ModelError(f"No backend can run the student detector: {trials[-1].refusal}.")
        self.backend = best.backend
        self.cost_ms = next(trial.cost_ms for trial in trials if trial.target == best)
        return best.backend
