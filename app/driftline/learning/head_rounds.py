"""A classifier's fitting and trials."""

from collections.abc import Collection, Sequence

import numpy as np

from driftline.adaptation.agreement import Tally, tally_classes
from driftline.adaptation.colour_head import fit_colour_head
from driftline.adaptation.crop_pool import (
    CropExample,
    doubt_teacher,
    fill_places,
    fit_exit,
    shown_crops,
    stack,
)
from driftline.adaptation.gate import Contest, Evidence
from driftline.adaptation.heads import Heads
from driftline.domain.pipeline import UNKNOWN
from driftline.execution.dispatcher import Steps
from driftline.inference.trunks.colours import COLOURS


def fit(examples: Sequence[CropExample], classes: tuple[str, ...], condition: int) -> Steps[Heads]:
    examples = doubt_teacher(examples, classes, condition)
    yield
    exits = []
    for exit in range(len(examples[0].features)):
        exits.append(fit_exit(examples, classes, condition, exit))
        yield
    return Heads(classes, tuple(exits))


def fit_with_colours(examples: Sequence[CropExample], classes: tuple[str, ...]) -> Steps[Heads]:
    """One head for all conditions, since each has only the few examples that people gave."""
    inputs, places = stack(examples, 0)
    features, colours = np.split(inputs, [-COLOURS], axis=1)
    labels = np.array([classes.index(example.label) for example in examples])
    targets = np.eye(len(classes), dtype=np.float32)[labels]
    answers = np.array([example.sample or 0 for example in examples]) * len(classes) + labels
    head = yield from fit_colour_head(features, colours, fill_places(places), targets, answers)
    return Heads(classes, (head,))


def predict(heads: Heads | None, exit: int, examples: Sequence[CropExample]) -> list[str]:
    if heads is None or not examples:
        return [UNKNOWN] * len(examples)
    return heads.predict(exit, *stack(examples, exit))


def tally_exits(heads: Heads, examples: Sequence[CropExample]) -> list[Tally]:
    labels = [example.label for example in examples]
    return [
        tally_classes(heads.predict(exit, *stack(examples, exit)), labels)
        for exit in range(len(heads.exits))
    ]


def weigh(
    rivals: tuple[Heads | None, Heads],
    exit: int,
    later: Sequence[CropExample],
    trained_tracks: Collection[int],
    trusted: Sequence[CropExample],
) -> Steps[Evidence]:
    """`rivals` are the serving version and the candidate."""
    examples = [*later, *shown_crops(trusted)]
    predicted = []
    for model in rivals:
        predicted.append(predict(model, exit, examples))
        yield

    def contest(rows: Sequence[int]) -> Contest:
        labels = [examples[row].label for row in rows]
        theirs, ours = (
            tally_classes([p[r] for r in rows], labels, balanced=True) for p in predicted
        )
        return Contest(theirs, ours)

    elsewhere = [row for row, example in enumerate(later) if example.track not in trained_tracks]
    answers = range(len(later), len(examples))
    theirs, ours = (sum(p[row] == examples[row].label for row in answers) for p in predicted)
    return Evidence(contest(range(len(later))), contest(elsewhere), contest(answers), theirs - ours)
