"""Turns a student's weights into the fastest detector that agrees with torch."""

import logging
import math
import threading
import zlib
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import safetensors.torch
import torch

from driftline.domain.arrays import Floats, Image
from driftline.domain.errors import ModelError
from driftline.domain.manifests import BackendName
from driftline.inference.backends.architecture import Architecture
from driftline.inference.backends.interface import Runner, Target
from driftline.inference.backends.registry import available_backends, get_backend
from driftline.inference.cuda.partitions import current_partition
from driftline.inference.network import INT8
from driftline.inference.patterns import dead_leaves
from driftline.inference.profiler import ProbeBatch, Trial, fastest, outputs_close, race
from driftline.inference.student import (
    ACTIVATIONS,
    OBJECTS,
    PEAKS,
    Size,
    StudentNet,
    Weights,
    input_size,
    label_count,
    net_from,
)
from driftline.inference.student_export import with_boxes
from driftline.inference.student_runner import Student as Student

log = logging.getLogger(__name__)

_WIDESCREEN = input_size(16, 9)
LOADED_BYTES = 6_000_000
"""About what a compiled student takes, with its buffers."""
_HEADROOM = 1.2
_MOST_ERROR = 0.1
"""The mean change that int8 may make to the maps, where an object is or might be."""
_MIGHT_BE = -2.0
_UNLIKELY = -4.0
_CHECKSUM = "checksum"
_LARGEST_WEIGHT = 1e12
"""Far above what training gives. A third of random bytes, read as floats, are larger."""


def save_weights(weights: Weights) -> bytes:
    tensors = {name: value.contiguous() for name, value in weights.items()}
    return safetensors.torch.save({**tensors, _CHECKSUM: _checksum(tensors)})


def load_weights(data: bytes) -> Weights:
    """A student of format 1 has no peaks, and runs in floats until its successor comes.

    The format does not notice changed numbers. In a file with no checksum, only gross ones show.
    """
    tensors = safetensors.torch.load(data)
    if (stored := tensors.pop(_CHECKSUM, None)) is None:
        is_whole = all(value.abs().max() < _LARGEST_WEIGHT for value in tensors.values())
    else:
        is_whole = stored.equal(_checksum(tensors))
    if not is_whole:
        raise ValueError("these are not the weights that were saved")
    tensors.pop(OBJECTS, None)
    return {PEAKS: torch.zeros(ACTIVATIONS), **tensors}


def _checksum(tensors: Weights) -> torch.Tensor:
    parts = (name.encode() + tensors[name].numpy().tobytes() for name in sorted(tensors))
    return torch.tensor([zlib.crc32(b"".join(parts))])


class StudentCompiler:
    """Shared by a site's cameras. The backends race once, and each shape is traced once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._architectures: dict[tuple[int, Size, BackendName], Architecture] = {}
        self.backend: BackendName | None = None
        """The fastest in floats."""
        self.has_int8 = False
        """Whether integers are faster still."""
        self.cost_ms: float | None = None

    def compile(self, weights: Weights, size: Size, *, for_gpu: bool = False) -> Student:
        """`for_gpu`, or in a GPU's partition, it is compiled only if it comes to run on a CPU."""
        student = Student(weights, size, partial(self._build, weights, size))
        if not for_gpu and current_partition() is None:
            student.load()
        return student

    def calibrate(self, weights: Weights, frames: Sequence[tuple[Image, Image]]) -> Weights:
        """With the peaks that int8 needs, if it then agrees with floats on these frames.

        Each frame is a picture and its background. Every third is held out for that check.
        """
        in_floats = {**weights, PEAKS: torch.zeros(ACTIVATIONS)}
        if not self.has_int8 or not frames:
            return in_floats
        held_out = frames[2::3] or frames
        calibrated, _ = _with_peaks(weights, [*frames[::3], *frames[1::3]])
        runners = {size: _int8_runner(calibrated, size) for size in {_size(p) for p, _ in held_out}}
        errors = [
            _errors(runners[_size(p)](p[None], b[None])[0][0], maps[0])
            for (p, b), maps in zip(held_out, _with_peaks(weights, held_out)[1], strict=True)
        ]
        error = np.concatenate(errors, axis=1)
        if error.size and (worst := error.mean(axis=1).max()) > _MOST_ERROR:
            log.debug("A student stays in floats, since int8 would change its maps by %.2f", worst)
            return in_floats
        return calibrated

    def warm_up(self, labels: int, size: Size = _WIDESCREEN) -> None:
        """Do now what would make the first compilation for this shape slow."""
        if not self.has_int8 and (labels, size, self.backend) not in self._architectures:
            self.compile(StudentNet(labels).state_dict(), size)

    def to_onnx(self, weights: Weights, size: Size, labels: Sequence[str]) -> bytes:
        with self._lock:
            net = self._architecture(label_count(weights), size, "torch").to_onnx(weights)
        return with_boxes(net, size, labels)

    def _build(self, weights: Weights, size: Size) -> Runner:
        with self._lock:
            backend = self.backend or self._choose_backend(label_count(weights), size)
            if self.has_int8 and weights[PEAKS].any():
                return _int8_runner(weights, size)
            return self._runner(weights, size, backend)

    def _runner(self, weights: Weights, size: Size, backend: BackendName) -> Runner:
        return _warm(self._architecture(label_count(weights), size, backend).compile(weights), size)

    def _architecture(self, labels: int, size: Size, backend: BackendName) -> Architecture:
        key = (labels, size, backend)
        if key not in self._architectures:
            blank = np.zeros((1, size[1], size[0], 3), np.uint8)
            net = StudentNet(labels)
            self._architectures[key] = Architecture(net, [blank, blank], backend=backend)
        return self._architectures[key]

    def _choose_backend(self, labels: int, size: Size) -> BackendName:
        pair = dead_leaves(2, size[1], size[0])
        weights, expected = _with_peaks(StudentNet(labels).state_dict(), [(pair[0], pair[1])])
        candidates: dict[Target, Callable[[], Runner]] = {
            Target(name): partial(self._runner, weights, size, name)
            for name in available_backends()
        }
        probe = ProbeBatch([pair[:1], pair[1:]], expected, outputs_close)
        trials: list[Trial] = []
        if rival := candidates.pop(Target(INT8.backend), None):
            pairing: dict[Target, Callable[[], Runner]] = {
                INT8: partial(_int8_runner, weights, size),
                Target(INT8.backend): rival,
            }
            trials, _ = race(pairing, probe, patience_s=math.inf)
        # Where int8 wins, floats serve too seldom to be worth tracing for each backend.
        if fastest(trials) != INT8 or trials[-1].refusal:
            trials, _ = race(candidates, probe, known=trials, patience_s=3)
        best = fastest(trials)
        in_floats = fastest([t for t in trials if t.target != INT8])
        if in_floats is None:
            raise ModelError(f"No backend can run the student detector: {trials[-1].refusal}.")
        self.backend = in_floats.backend
        self.has_int8 = best == INT8
        self.cost_ms = next(trial.cost_ms for trial in trials if trial.target == best)
        return in_floats.backend


def _with_peaks(
    weights: Weights, frames: Sequence[tuple[Image, Image]]
) -> tuple[Weights, list[Floats]]:
    """Also the maps of each frame, in floats."""
    net = net_from(weights)
    peaks = torch.zeros(ACTIVATIONS)
    maps = []
    with torch.no_grad():
        for picture, background in frames:
            values = net.activations(torch.tensor(picture[None]), torch.tensor(background[None]))
            peaks = torch.maximum(peaks, torch.stack([value.max() for value in values]))
            maps.append(net.head(values[-1]).numpy())
    return {**weights, PEAKS: peaks * _HEADROOM}, maps


def _int8_runner(weights: Weights, size: Size) -> Runner:
    from driftline.inference.backends.open_vino import OpenVinoBackend
    from driftline.inference.student_int8 import Int8Student

    backend = get_backend(INT8.backend)
    assert isinstance(backend, OpenVinoBackend)
    return _warm(Int8Student(backend, weights, size), size)


def _warm(runner: Runner, size: Size) -> Runner:
    """The first call allocates, and no frame should wait for that."""
    blank = np.zeros((1, size[1], size[0], 3), np.uint8)
    runner(blank, blank)
    return runner


def _size(picture: Image) -> Size:
    return picture.shape[1], picture.shape[0]


def _errors(ours: Floats, exact: Floats) -> Floats:
    """Of each map, where an object is or might be. How unlikely a label is makes no difference."""
    errors = np.abs(ours - exact)
    errors[:-4] = np.abs(np.maximum(ours[:-4], _UNLIKELY) - np.maximum(exact[:-4], _UNLIKELY))
    return np.asarray(errors[:, exact[:-4].max(axis=0) > _MIGHT_BE])
