"""Rounds of training for one camera's student in one condition."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from driftline.adaptation.box_style import BoxStyle
from driftline.adaptation.examples import FrameExample
from driftline.adaptation.plan import fit_round
from driftline.concurrency.cpu import CpuAccount
from driftline.domain.pipeline import DetectStage
from driftline.inference.student import Weights
from driftline.inference.training.patches import PatchSampler
from driftline.inference.training.student_trainer import StudentTrainer, mean_weights
from driftline.learning.lockstep import PATCH_S
from driftline.learning.replay_store import ReplayStore
from driftline.learning.slack import Slack
from driftline.learning.student_rounds import Candidate, train

_REMEMBERED_TRACKS = 2000
"""Those trained on, whose labels cannot show that a student has learned more than them."""


@dataclass(eq=False)
class StudentTraining:
    """Each round goes on from the last one's weights, whether or not those were promoted."""

    _slack: Slack
    _rng: np.random.Generator
    store: ReplayStore
    _stage: DetectStage
    _longest_step_s: float
    jobs: int
    experience: int
    """Steps trained in this condition."""

    def __post_init__(self) -> None:
        self.replay = self.store.replay
        self.round_cost_s = 0.0
        """The CPU time of the last round."""
        self._trainers: dict[int, StudentTrainer] = {}
        self._latest: dict[int, Weights] = {}
        self._tracks: deque[int] = deque(maxlen=_REMEMBERED_TRACKS)
        self._until_s = -np.inf
        self._patch_cost_s = PATCH_S

    def restart(self, *, forget: bool = False) -> None:
        """Go on from the serving model. With `forget`, from here but at a beginner's pace."""
        self._trainers = {}
        if forget:
            self.experience = 0
        else:
            self._latest = {}

    async def round(
        self, job: int, serving: Weights | None, weight: float, corrections: int
    ) -> Candidate | None:
        slack = self._slack
        cores = slack.cores_for(weight)
        size = fit_round(len(self.replay), cores, self._patch_cost_s, self._longest_step_s)
        patches = size.steps * size.batch
        fresh, old = self.replay.claim(size.frames, jobs=self.jobs)
        for example in fresh:
            self._until_s = max(self._until_s, example.time_s)
            self._tracks.extend(t for t in example.labels.found.tracks.tolist() if t >= 0)
        spent = CpuAccount(within=slack.account)
        (rng,) = self._rng.spawn(1)
        latest = self._latest
        trainers = self._trainers
        # Out of the table meanwhile, so that no later round gets one that a hung worker holds.
        trainer = trainers.pop(job, None)
        parents = list(latest.values())
        async with (
            slack.lockstep.lasting(patches * PATCH_S),
            self.store.using([*fresh, *old]) as usable,
        ):
            if not usable:
                return None
            fresh, old = ([each for each in some if each in usable] for some in (fresh, old))
            if trainer is None or len(parents) > 1:
                trainer = await slack.in_thread(partial(self._new_trainer, parents, serving))
            sampler = partial(_sampler, fresh, old, list(self.replay.examples), self._stage, rng)
            steps = train(trainer, sampler, size)
            weights = await slack.run(steps, weight, spent, on_device=True)
        latest[job] = weights
        trainers[job] = trainer
        self.round_cost_s = patches * PATCH_S if slack.lockstep.is_on else spent.cpu_s
        self._patch_cost_s = self.round_cost_s / patches
        self.experience += size.steps // self.jobs
        people_labels = sum(example.sample is not None for example in self.replay.examples)
        tracks = frozenset(self._tracks)
        return Candidate(
            weights, self._until_s, tracks, self.experience, people_labels, corrections
        )

    def _new_trainer(self, parents: Sequence[Weights], serving: Weights | None) -> StudentTrainer:
        """A job that has company starts from the mean of what they have all reached."""
        parent = mean_weights(parents) if parents else serving
        return StudentTrainer(len(self._stage.labels), parent, self.experience)


def _sampler(
    fresh: Sequence[FrameExample],
    old: Sequence[FrameExample],
    stored: Sequence[FrameExample],
    stage: DetectStage,
    rng: np.random.Generator,
) -> PatchSampler:
    return PatchSampler(fresh, old, len(stage.labels), rng, BoxStyle.of(stored, stage).labels)
