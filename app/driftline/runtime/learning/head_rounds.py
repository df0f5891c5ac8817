"""A classifier's fitting and trials."""

from collections.abc import Collection, Sequence

from driftline.adaptation.agreement import Tally, tally_classes
from driftline.adaptation.crop_pool import CropExample, fit_exit, stack
from driftline.adaptation.gate import Contest, Evidence
from driftline.adaptation.heads import Heads
from driftline.runtime.dispatcher import Steps


def fit(examples: Sequence[CropExample], classes: tuple[str, ...], condition: int) -> Steps[Heads]:
    exits = []
    for exit in range(len(examples[0].features)):
        exits.append(fit_exit(examples, classes, condition, exit))
        yield
    return Heads(classes, tuple(exits))


def tally_heads(
    heads: Heads | None, exit: int, examples: Sequence[CropExample], *, balanced: bool = False
) -> Tally:
    """With no heads the answer is `unknown`, which is always wrong."""
    if heads is None or not examples:
        return Tally(0, len(examples))
    answers = heads.answers(exit, *stack(examples, exit))
    return tally_classes(answers, [example.label for example in examples], balanced=balanced)


def weigh(
    serving: Heads | None,
    candidate: Heads,
    exit: int,
    later: Sequence[CropExample],
    trained_tracks: Collection[int],
    trusted: Sequence[CropExample],
) -> Evidence:
    def contest(examples: Sequence[CropExample]) -> Contest:
        rivals = serving, candidate
        return Contest(*(tally_heads(heads, exit, examples, balanced=True) for heads in rivals))

    elsewhere = [example for example in later if example.track not in trained_tracks]
    return Evidence(contest(later), contest(elsewhere), contest(trusted))
