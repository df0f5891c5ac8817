"""Keeps one condition's training frames, and the training that is owed, in step with answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from driftline.adaptation.owed_training import OwedTraining
from driftline.domain.pipeline import DetectStage
from driftline.learning.answer_spreader import AnswerSpreader
from driftline.learning.frame_answers import FrameAnswers
from driftline.learning.replay_store import ReplayStore


@dataclass(eq=False)
class StudentAnswers:
    _stage: DetectStage
    _answers: FrameAnswers
    _spreader: AnswerSpreader
    _owed: OwedTraining

    async def take(
        self, new: Sequence[int], store: ReplayStore, condition: int, notes: dict[str, Any]
    ) -> None:
        """The `new` samples, and any that this condition's `notes` lack, as after a pause."""
        answers = self._answers
        taken = notes.get("corrections", {})
        now = answers.corrections(condition)
        gone = map(int, taken.keys() - now)
        changed = [int(key) for key in now if taken.get(key) != now[key]]
        changed += [key for key in gone if key in new or not answers.stands(key)]
        objects = sorted(self._stage.labels[n] for n in answers.corrected & self._stage.untaught)
        is_new_object = not set(objects).issubset(notes.get("objects", ()))
        new = list(dict.fromkeys((*changed, *new)))
        await self._spreader.spread(new, store, condition)
        self._owed.add(len(changed), is_new_object=is_new_object)
        notes.update(corrections=now, objects=objects)

        kept = answers.examples(condition, held_out=False)
        theirs = [example for example in store.replay.examples if example.sample is not None]
        store.replay.remove([example for example in theirs if example not in kept])
        for example in kept:
            if example not in theirs:
                store.keep(example, fresh=example.sample in new)
