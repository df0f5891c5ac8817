"""Puts one camera's learning together, and hands each part only what it needs."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.heads import Heads
from driftline.adaptation.label_demand import LabelDemand
from driftline.adaptation.labels import Labels, kind_names
from driftline.adaptation.policies import LearningPolicy
from driftline.adaptation.replay import Replay
from driftline.adaptation.track_crops import TrackCrops
from driftline.camera.inbox import Inbox
from driftline.camera.stage_results import DetectedFrame
from driftline.domain.cameras import CameraSpec
from driftline.domain.pipeline import REGIONS, Pipeline
from driftline.domain.results import Standing
from driftline.domain.samples import Sample
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.memory_budget import MemoryBudget
from driftline.execution.model_store import ModelStore
from driftline.inference.student_compiler import load_weights
from driftline.learning.answer_pictures import AnswerPictures
from driftline.learning.answer_spreader import AnswerSpreader
from driftline.learning.classifier import ClassifierLearner
from driftline.learning.conditions import ConditionSwitcher
from driftline.learning.coordinator import CameraLearning
from driftline.learning.crop_examples import CropExampleMaker
from driftline.learning.crop_store import CropStore
from driftline.learning.detector import DetectorLearner
from driftline.learning.frame_answers import FrameAnswers
from driftline.learning.learner import Learner
from driftline.learning.lending import Lending
from driftline.learning.question_writer import QuestionWriter
from driftline.learning.replay_store import ReplayStore
from driftline.learning.slack import Slack
from driftline.learning.student_training import StudentTraining
from driftline.learning.teacher.client import TeacherClient
from driftline.learning.timeline import CameraTimeline
from driftline.learning.versions import Versions
from driftline.media.sources import is_finite, is_synthetic
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.store import Store

_STEP_SHARE_OF_SLO = 0.25
"""A frame may have to wait for one step of training."""
_CORES_FOR_TWO_JOBS = 4
"""A second job pays only where the teacher and the frames leave two cores free."""


def build_learning(
    spec: CameraSpec,
    pipeline: Pipeline,
    inbox: Inbox,
    *,
    policy: LearningPolicy,
    realtime: bool,
    timeline: CameraTimeline,
    store: Store,
    disk: DiskQueue,
    dispatcher: Dispatcher,
    memory: MemoryBudget,
    models: ModelStore,
    teacher: TeacherClient | None,
    lenders: set[str],
    site_share: float,
    read_answers: Callable[[], Awaitable[Sequence[Sample]]],
    on_late_labels: Callable[[DetectedFrame, Labels, Sequence[Standing]], None],
) -> CameraLearning:
    # A live camera cannot wait for training: what it sent meanwhile would be lost.
    in_lockstep = not realtime and (is_finite(spec.source) or is_synthetic(spec.source))
    slack = Slack(dispatcher, spec.name, in_lockstep)
    bank = ConditionBank()
    pictures = AnswerPictures(store.blobs)
    versions = partial(Versions[Any], spec, pipeline.name, store, disk, bank, timeline)
    kinds = kind_names(pipeline.detect) if pipeline.detect else ()
    learners: list[Learner[Any]] = []

    seen: dict[str, TrackCrops] = {}
    classifiers: list[ClassifierLearner] = []

    def classes() -> dict[str, tuple[str, ...]]:
        return {each.name: each.classes for each in classifiers}

    rng = np.random.default_rng(list(spec.name.encode()))
    questions = QuestionWriter(
        spec.name,
        pipeline,
        seen,
        classes,
        bank,
        store,
        disk,
        slack.account,
        rng,
        lenders,
        site_share,
    )
    if detect := pipeline.detect:
        written = detect.as_written
        students = versions(detect.name, (written.labels, kind_names(written)), load_weights)
        jobs = 2 if not in_lockstep and len(dispatcher.partitions) >= _CORES_FOR_TWO_JOBS else 1
        step_s = spec.slo_ms / 1000 * _STEP_SHARE_OF_SLO
        slo_ns = round(spec.slo_ms * 1e6)

        def training(condition: int, experience: int) -> StudentTraining:
            rng = np.random.default_rng([condition, experience])
            folder = f"replay/{students.id}/{condition}"
            replay = ReplayStore(
                store.blobs, disk, memory, timeline, slo_ns, folder, detect, Replay(rng)
            )
            return StudentTraining(slack, rng, replay, detect, step_s, jobs, experience)

        answers = FrameAnswers(spec.name, detect, pictures, bank, slack)
        spreader = AnswerSpreader(detect, answers, slack, inbox, classes, questions.drop_settled)
        compiler = models.compiler
        detector = DetectorLearner(
            slack,
            bank,
            policy,
            timeline,
            inbox,
            students,
            detect,
            answers,
            spreader,
            compiler,
            Lending(spec.name, detect, students, store, lenders),
            training,
        )
        learners.append(detector)

    for stage in pipeline.classifiers:
        shape = stage.model.source, stage.model.size, stage.upstream == REGIONS, stage.taught
        classifier = ClassifierLearner(
            slack,
            bank,
            policy,
            timeline,
            inbox,
            versions(stage.name, shape, Heads.from_bytes),
            stage,
            CropStore(store.blobs, disk),
            models,
            partial(CropExampleMaker, pipeline, stage, kinds, pictures),
            pipeline.accuracy_floor,
            dispatcher.send,
        )
        learners.append(classifier)
        classifiers.append(classifier)
        seen[stage.name] = classifier.seen

    def take_damage() -> list[str]:
        teachers = [teacher.repairs.pop(0) for _ in list(teacher.repairs)] if teacher else []
        return models.take_repairs(pipeline) + teachers

    demand = LabelDemand()
    on_change = questions.note_drift, demand.hurry
    return CameraLearning(
        learners,
        ConditionSwitcher(bank, learners, timeline, store, disk, on_change),
        teacher,
        policy,
        timeline,
        slack,
        realtime,
        inbox,
        demand,
        questions,
        read_answers,
        pictures,
        take_damage,
        on_late_labels,
    )
