"""A detector that moves itself to int8 once real frames show that it loses nothing by that."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from driftline.concurrency.allocator import release_memory
from driftline.domain.arrays import Image
from driftline.domain.boxes import iou, suppress
from driftline.domain.detections import Proposals
from driftline.domain.errors import ModelError
from driftline.inference.backends.interface import Runner, summarise
from driftline.inference.conversion import load_probe
from driftline.inference.detectors.codecs import Codec
from driftline.inference.detectors.compiled import CompiledDetector, run_detector
from driftline.inference.network import INT8, Network
from driftline.inference.patterns import dead_leaves
from driftline.inference.profiler import (
    Placement,
    Trial,
    cost_ms,
    outputs_close,
    save_trials,
)

log = logging.getLogger(__name__)

MIN_AGREEMENT = 0.85
_MIN_OBJECTS = 4
_ATTEMPTS = 3
_CONFIDENT = 0.6
_SCORE_SLACK = 0.25
_PATTERNS = 3
_PATTERN_SIDE = 256


@dataclass(frozen=True, slots=True)
class Comparison:
    confirmed: int
    objects: int

    @property
    def share(self) -> float:
        return self.confirmed / max(self.objects, 1)


def compare(ours: Sequence[Proposals], theirs: Sequence[Proposals]) -> Comparison:
    """How many of each side's confident objects the other has too, in place, class and score."""
    confirmed = objects = 0
    for first, second in (*zip(ours, theirs, strict=True), *zip(theirs, ours, strict=True)):
        best = first.scores.max(axis=1)
        rows = np.flatnonzero(best >= min(_CONFIDENT, first.scale.threshold))
        rows = rows[suppress(first.boxes[rows], best[rows], 0.5)]
        their_scores = second.scores[:, first.scores[rows].argmax(axis=1)].T
        near = iou(first.boxes[rows], second.boxes) >= 0.5
        confirmed += int((near & (their_scores >= best[rows, None] - _SCORE_SLACK)).any(1).sum())
        objects += len(rows)
    return Comparison(confirmed, objects)


class TunableDetector(CompiledDetector):
    """The f32 graph stands in for torch as the yardstick: the profiler has checked it."""

    def __init__(
        self, codec: Codec, placement: Placement, network: Network, record: Path, callers: int
    ) -> None:
        super().__init__(codec, placement.runners[-1], placement.target, placement.trials)
        self.tunable = all(trial.target != INT8 for trial in placement.trials)
        self._network = network
        self._record = record
        self._callers = callers
        self._attempts = 0
        self._tuning = threading.Lock()

    def tune(self, images: Sequence[Image]) -> bool:
        with self._tuning:
            return self.tunable and self._show_objects(images) and self._tune(images)

    def tune_unseen(self) -> bool:
        """Like `tune`, with no check of what it detects."""
        with self._tuning:
            return self.tunable and self._tune([])

    def _tune(self, images: Sequence[Image]) -> bool:
        self._attempts += 1
        try:
            trial = self._try_int8(images)
        except (ModelError, RuntimeError) as error:
            trial = Trial(INT8, None, summarise(error))
        release_memory()
        if trial is not None:
            log.info("The detector runs as %s (%s)", self.target, trial.refusal or "tuned")
            self.tunable = False
            self.trials = (*self.trials, trial)
            save_trials(self._record, self.trials)
        return self.target == INT8

    def _show_objects(self, images: Sequence[Image]) -> bool:
        """Looks before anything is compiled, and stops as soon as it has seen enough."""
        objects = 0
        for image in images:
            found = self.detect([image])
            objects += compare(found, found).objects // 2
            if objects >= _MIN_OBJECTS:
                return True
        return False

    def _try_int8(self, images: Sequence[Image]) -> Trial | None:
        """None means that other frames deserve another try."""
        from driftline.inference.backends.open_vino import OpenVinoBackend

        # The patterns widen the ranges towards scenes that the camera has not shown yet.
        pictures = [*images, *dead_leaves(_PATTERNS, _PATTERN_SIDE, _PATTERN_SIDE)]
        encoded = [self._codec.encode(picture, None) for picture in pictures]
        graph, outputs = self._network.quantise(pixels[None] for pixels in encoded)
        release_memory()
        expected = [
            self._codec.decode(self._codec.part(answer, 0), pixels, image)
            for answer, pixels, image in zip(outputs, encoded, images, strict=False)
        ]
        runner = OpenVinoBackend().compile_graph(graph, callers=self._callers)
        found = [run_detector(self._codec, runner, [image])[0] for image in images]
        if images and (agreement := compare(found, expected).share) < MIN_AGREEMENT:
            refusal = f"int8 agrees on only {agreement:.0%} of objects"
            return Trial(INT8, None, refusal) if self._attempts >= _ATTEMPTS else None
        if (speed_up := self._speed_up(runner)) <= 1:
            return Trial(INT8, None, "int8 is no faster")
        self._network.keep_int8(graph)
        before_ms = min(trial.cost_ms for trial in self.trials if trial.cost_ms is not None)
        self._runner = runner
        self.target = INT8
        return Trial(INT8, before_ms / speed_up)

    def _speed_up(self, runner: Runner) -> float:
        (pixels,) = load_probe(self._network.entry, outputs_close).inputs
        runner(pixels)
        return cost_ms(lambda: self._runner(pixels)) / cost_ms(lambda: runner(pixels))
