"""Runs students: together on the GPU of the caller's partition, or else on the CPU."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np
import torch

from driftline.domain.arrays import Image
from driftline.domain.detections import Detections
from driftline.inference.backends.interface import Array, Runner, in_parts
from driftline.inference.backends.pytorch import TorchRunner
from driftline.inference.cuda.card import Card, current_card
from driftline.inference.cuda.card_memory import CardWeights
from driftline.inference.cuda.device import CPU, Device
from driftline.inference.cuda.recovery import Recovering
from driftline.inference.student import Size, Weights, decode, label_count, net_from
from driftline.inference.student_batch import maps_of, packed

_MOST_TOGETHER = 64  # Each takes about 10 MB while it runs.


class UncompiledStudent:
    """One version, for pictures of any size. On the CPU it runs in plain torch."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.labels = label_count(weights)
        self._runner: Runner | None = None
        self._on_cards: dict[Card, CardWeights] = {}

    def detect(self, picture: Image, background: Image) -> Detections:
        if current_card() is not None:
            return detect_together([self], [picture], [background])[0]
        return decode(self.load()(picture[None], background[None])[0][0])

    def load(self) -> Runner:
        """Make it ready for the CPU."""
        runner = self._runner = self._runner or self._build()
        return runner

    def unload(self) -> None:
        """Free nine tenths of its RAM, until it is next used."""
        self._runner = None

    @cached_property
    def packed(self) -> torch.Tensor:
        return packed(self.weights)

    def on(self, card: Card) -> CardWeights:
        if card not in self._on_cards:
            self._on_cards[card] = card.memory.add("A student", self.packed)
        return self._on_cards[card]

    def _build(self) -> Runner:
        return TorchRunner(net_from(self.weights))


class Student(UncompiledStudent):
    """One version for pictures of one size, which `compile` makes faster on the CPU."""

    def __init__(
        self, weights: Weights, size: Size, compile: Callable[[], Runner] | None = None
    ) -> None:
        super().__init__(weights)
        self.size = size
        self._compile = compile

    def _build(self) -> Runner:
        return self._compile() if self._compile else super()._build()


def detect_together(
    students: Sequence[UncompiledStudent], pictures: Sequence[Image], backgrounds: Sequence[Image]
) -> list[Detections]:
    """What each student finds in its picture. Those of one size and label count share a pass."""
    groups: defaultdict[object, list[int]] = defaultdict(list)
    for index, (student, picture, _) in enumerate(
        zip(students, pictures, backgrounds, strict=True)
    ):
        groups[student.labels, picture.shape].append(index)
    card = current_card()
    run = _runner_on(card) if card else _on_cpu
    found: dict[int, Detections] = {}
    for group in groups.values():
        # Students go as an array, so that they are halved with their pictures if memory runs out.
        columns = [np.array([each[n] for n in group]) for each in (students, pictures, backgrounds)]
        (maps,) = in_parts(run, columns, _MOST_TOGETHER)
        found.update(zip(group, map(decode, maps), strict=True))
    return [found[index] for index in range(len(students))]


@cache
def _runner_on(card: Card) -> Runner:
    return Recovering(_OnCard(card), _on_cpu)


class _OnCard:
    def __init__(self, card: Card) -> None:
        self._card = card

    def __call__(self, *inputs: Array) -> list[Array]:
        card = self._card
        with card.working(), card.memory.holding([each.on(card) for each in inputs[0]]) as held:
            return _run(card.device, held, *inputs)

    def release(self) -> None:
        self._card.release()


def _on_cpu(*inputs: Array) -> list[Array]:
    return _run(CPU, [student.packed for student in inputs[0]], *inputs)


def _run(
    device: Device, weights: list[torch.Tensor], students: Array, pictures: Array, behind: Array
) -> list[Array]:
    maps = maps_of(
        torch.stack(weights), students[0].labels, device.put(pictures), device.put(behind)
    )
    return device.take([maps])
