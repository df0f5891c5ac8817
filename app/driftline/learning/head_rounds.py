"""A classifier's fitting and trials."""

from collections.abc import Collection, Sequence

from driftline.adaptation.agreement import Tally, tally_classes
from driftline.adaptation.crop_pool import CropExample, fit_exit, stack
from driftline.adaptation.gate import Contest, Evidence
from driftline.adaptation.heads import Heads
from driftline.domain.pipeline import UNKNOWN
from driftline.execution.dispatcher import Steps


def fit(examples: Sequence[CropExample], classes: tuple[str, ...], condition: int) -> Steps[Heads]:
    exits = []
    for exit in range(len(examples[0].features)):
        exits.append(fit_exit(examples, classes, condition, exit))
        yield
    return Heads(classes, tuple(exits))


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
    # One answer is one label, however many crops of its track it has: the first is the one shown.
    shown = {(example.sample, example.label): example for example in reversed(trusted)}
    examples = [*later, *shown.values()]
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
    return Evidence(
        contest(range(len(later))), contest(elsewhere), contest(range(len(later), len(examples)))
    )
