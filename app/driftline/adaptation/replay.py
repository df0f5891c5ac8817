"""One condition's labelled frames, with a ledger of those that no job has taken yet."""

import math
from collections.abc import Sequence

import numpy as np

from driftline.adaptation.examples import FrameExample
from driftline.adaptation.lighting import novelty

CAPACITY = 160
_MOST_FROM_PEOPLE = 100
"""In frames, from the teacher and from people. More cost memory, and fewer are learned by heart.
There is room for as many again as the teacher's, into which answers have been followed."""
_MOST_EMPTY_SHARE = 0.25  # Or a quiet night would push out every frame with an object.
_CURRENT_PER_OUTDATED = 4  # Frames in a job. A few outdated ones keep it from forgetting.


class Replay:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.examples: list[FrameExample] = []
        self._fresh: list[FrameExample] = []
        self.outdated_before_s = -math.inf
        """The scene may have changed since then, so earlier frames get only a small share."""

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def fresh_count(self) -> int:
        return len(self._fresh)

    @property
    def has_fresh_objects(self) -> bool:
        return any(example.object_count for example in self._fresh)

    def add(self, example: FrameExample, *, fresh: bool = True) -> list[FrameExample]:
        """Returns those that made way for it. A person's never makes way for the teacher's."""
        self.examples.append(example)
        if fresh:
            self._fresh.append(example)
        alike = [each for each in self.examples if _source(each) == _source(example)]
        if len(alike) <= (_MOST_FROM_PEOPLE if example.by_person else CAPACITY):
            return []
        empty = [each for each in alike if not each.object_count]
        pool = empty if len(empty) > _MOST_EMPTY_SHARE * len(alike) else alike
        # A random one of the older half, so that the past fades but is not cut off.
        doomed = pool[self._rng.integers(len(pool) // 2)]
        self.remove([doomed])
        return [doomed]

    def refresh(self, example: FrameExample) -> None:
        """Its labels have changed."""
        if example in self.examples and example not in self._fresh:
            self._fresh.append(example)

    def remove(self, doomed: Sequence[FrameExample]) -> None:
        self.examples = [example for example in self.examples if example not in doomed]
        self._fresh = [example for example in self._fresh if example not in doomed]

    def claim(self, frames: int, *, jobs: int = 1) -> tuple[list[FrameExample], list[FrameExample]]:
        """A job's fresh examples, which no other job will get, and older ones to go with them.

        With more fresh ones than it has room for, it gets those least like the older ones.
        """
        old = [example for example in self.examples if example not in self._fresh]
        room = min(max(frames // 2, frames - len(old)), -(-len(self._fresh) // jobs))
        fresh = self._fresh
        if len(fresh) > room:
            known = np.array([example.embedding for example in old])
            distances = novelty(np.array([example.embedding for example in fresh]), known)
            distances += [example.by_person for example in fresh]
            fresh = [fresh[index] for index in np.argsort(-distances)[:room]]
        self._fresh = [example for example in self._fresh if example not in fresh]
        shuffled = [old[index] for index in self._rng.permutation(len(old))]
        current = [e for e in shuffled if e.by_person or e.time_s >= self.outdated_before_s]
        most_outdated = (len(fresh) + len(current)) // _CURRENT_PER_OUTDATED
        outdated = [e for e in shuffled if e not in current][:most_outdated]
        return list(fresh), [*current, *outdated][: frames - len(fresh)]


def _source(example: FrameExample) -> tuple[bool, bool, frozenset[int]]:
    """Many answers about one object must not push out the few about another."""
    objects = example.labels.objects if example.by_person else frozenset()
    return example.by_person, example.has_teacher, objects
