"""Rounds of training for one camera's student in one condition."""

from collections import deque

import numpy as np

from driftline.adaptation.plan import fit_round
from driftline.concurrency.cpu import CpuAccount
from driftline.inference.student import Weights
from driftline.inference.training.patches import PatchSampler
from driftline.inference.training.student_trainer import StudentTrainer, mean_weights
from driftline.learning.labelled_frame import Desk
from driftline.learning.replay_store import ReplayStore
from driftline.learning.student_rounds import Candidate, train

_REMEMBERED_TRACKS = 2000
_PATCH_COST_S = 0.004


class StudentTraining:
    """Each round goes on from the last one's weights, whether or not those were promoted."""

    def __init__(
        self, desk: Desk, labels: int, store: ReplayStore, experience: int, jobs: int
    ) -> None:
        self.store = store
        self.replay = store.replay
        self.experience = experience
        """Steps trained in this condition."""
        self.jobs = jobs
        self.ended_s = desk.time_s
        self.round_cost_s = 0.0
        """When the last round ended, on the camera's clock, and its CPU time."""
        self._desk = desk
        self._labels = labels
        self._trainers: dict[int, StudentTrainer] = {}
        self._latest: dict[int, Weights] = {}
        self._tracks: deque[int] = deque(maxlen=_REMEMBERED_TRACKS)
        self._until_s = -np.inf
        self._patch_cost_s = _PATCH_COST_S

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
        desk = self._desk
        dispatcher = self._desk.services.dispatcher
        setting = fit_round(
            len(self.replay),
            dispatcher.slack_for(weight),
            self._patch_cost_s,
            desk.spec.slo_ms / 4000,
        )
        fresh, old = self.replay.claim(setting.samples, jobs=self.jobs)
        for example in fresh:
            self._until_s = max(self._until_s, example.time_s)
            self._tracks.extend(t for t in example.labels.found.tracks.tolist() if t >= 0)
        spent = CpuAccount(within=desk.account)
        async with self.store.using([*fresh, *old]) as usable:
            if not usable:
                return None
            fresh, old = ([each for each in some if each in usable] for some in (fresh, old))
            latest = self._latest
            trainer = self._trainer(job, serving)
            steps = train(trainer, PatchSampler(fresh, old, self._labels, desk.rng), setting)
            weights = await dispatcher.in_slack(steps, weight, spent)
        latest[job] = weights
        self.ended_s = desk.time_s
        self.round_cost_s = spent.cpu_s
        self._patch_cost_s = spent.cpu_s / (setting.steps * setting.batch)
        self.experience += setting.steps // self.jobs
        people_labels = sum(example.sample is not None for example in (*fresh, *old))
        tracks = frozenset(self._tracks)
        return Candidate(
            weights, self._until_s, tracks, self.experience, people_labels, corrections
        )

    def _trainer(self, job: int, serving: Weights | None) -> StudentTrainer:
        """A job that has company starts from the mean of what they have all reached."""
        if job not in self._trainers or len(self._latest) > 1:
            parent = mean_weights(list(self._latest.values())) if self._latest else serving
            self._trainers[job] = StudentTrainer(self._labels, parent, self.experience)
        return self._trainers[job]
