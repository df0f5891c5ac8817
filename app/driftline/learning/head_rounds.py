"""A classifier's fitting and trials."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from driftline.adaptation.agreement import Tally, tally_classes
from driftline.adaptation.crop_pool import CropExample, fit_exit, stack
from driftline.adaptation.examples import unpack
from driftline.adaptation.gate import Contest, Evidence
from driftline.adaptation.heads import Heads
from driftline.domain.arrays import Floats
from driftline.domain.errors import ModelError
from driftline.domain.pipeline import UNKNOWN
from driftline.execution.dispatcher import Steps
from driftline.inference.training.block_trainer import TunedBlock
from driftline.inference.trunks.trunk import Trunk

log = logging.getLogger(__name__)

_TUNED_CROPS_A_STEP = 4
"""Few enough to fit between frames, since a tuned block runs in torch."""


@dataclass(frozen=True, slots=True, eq=False)
class Classifier:
    """One version, ready to serve."""

    heads: Heads
    block: TunedBlock | None = None


def load(trunk: Trunk, data: bytes) -> Classifier:
    heads = Heads.from_bytes(data)
    try:
        block = TunedBlock.load(trunk, heads.tuning.block) if heads.tuning else None
    except ModelError as error:  # A block needs the backbone's own weights. The exits do not.
        log.warning("A classifier serves without its fine-tuned block. %s", error)
        block = None
    return Classifier(heads, block)


def fit(examples: Sequence[CropExample], classes: tuple[str, ...], condition: int) -> Steps[Heads]:
    exits = []
    for exit in range(len(examples[0].features)):
        exits.append(fit_exit(examples, classes, condition, exit))
        yield
    return Heads(classes, tuple(exits))


def tuned_features(block: TunedBlock, examples: Sequence[CropExample]) -> Steps[Floats]:
    parts = [np.zeros((0, block.dim), np.float32)]
    for start in range(0, len(examples), _TUNED_CROPS_A_STEP):
        some = examples[start : start + _TUNED_CROPS_A_STEP]
        parts.append(block.features(np.stack([unpack(example.crop) for example in some])))
        yield
    return np.concatenate(parts)


def predict(
    model: Classifier | None, exit: int, examples: Sequence[CropExample]
) -> Steps[list[str]]:
    """At its best: with its tuned block if it has one, and otherwise at `exit`."""
    if model is None or not examples:
        return [UNKNOWN] * len(examples)
    features, places = stack(examples, exit)
    if model.block is None:
        return model.heads.predict(exit, features, places)
    return model.heads.predict(None, (yield from tuned_features(model.block, examples)), places)


def tally_exits(heads: Heads, examples: Sequence[CropExample]) -> list[Tally]:
    labels = [example.label for example in examples]
    return [
        tally_classes(heads.predict(exit, *stack(examples, exit)), labels)
        for exit in range(len(heads.exits))
    ]


def weigh(
    rivals: tuple[Classifier | None, Classifier],
    exit: int,
    later: Sequence[CropExample],
    trained_tracks: Collection[int],
    trusted: Sequence[CropExample],
) -> Steps[Evidence]:
    """`rivals` are the serving version and the candidate."""
    # One answer is one label, however many crops of its track it has: the first is the one shown.
    shown = {(example.sample, example.label): example for example in reversed(trusted)}
    examples = [*later, *shown.values()]
    predicted = []
    for model in rivals:
        predicted.append((yield from predict(model, exit, examples)))

    def contest(rows: Sequence[int]) -> Contest:
        labels = [examples[row].label for row in rows]
        theirs, ours = (
            tally_classes([p[r] for r in rows], labels, balanced=True) for p in predicted
        )
        return Contest(theirs, ours)

    elsewhere = [row for row, example in enumerate(later) if example.track not in trained_tracks]
    return Evidence(
        contest(range(len(later))), contest(elsewhere), contest(range(len(later), len(examples)))
    )
