"""A running camera, as the dashboard and the command line show it."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from driftline.domain.cameras import CameraState
from driftline.domain.results import Status
from driftline.domain.status import (
    LEARNING,
    CameraStatus,
    Condition,
    DetectorStatus,
    ModelStatus,
    StageStatus,
)
from driftline.engine.detector_status import detector_status
from driftline.engine.running_camera import RunningCamera
from driftline.learning.answer_pictures import AnswerPictures
from driftline.learning.classifier import ClassifierLearner
from driftline.learning.crop_examples import objects_of
from driftline.learning.detector import DetectorLearner
from driftline.learning.examiners import Examiner, StudentExaminer
from driftline.learning.learner import Learner
from driftline.media.pictures import shown_size
from driftline.media.sources import is_synthetic


def camera_status(camera: RunningCamera) -> CameraStatus:
    meter = camera.meter
    learning = camera.learning
    state = camera.state
    picture = meter.latest[0].picture if meter.latest else None
    warming = learning.detector and not camera.has_detector
    teacher_error = camera.teacher_error or learning.teacher_error
    detector = detector_status(camera)
    return CameraStatus(
        camera.spec,
        state,
        error=camera.error or (None if camera.spec.paused else teacher_error),
        frames={status: meter.frames[status] for status in Status},
        frame_age_s=meter.frame_age_s,
        size=(picture.width, picture.height) if picture else None,
        measured_fps=camera.reader.measured_fps if camera.reader else None,
        synthetic=is_synthetic(camera.spec.source),
        progress=learning.detector.warmth if learning.detector and warming else 1.0,
        note=_note(camera, state, detector),
        condition=learning.conditions.bank.active,
        stages=tuple(_stage_status(camera, learner) for learner in learning.learners),
        lost_frames=camera.reader.lost_frames if camera.reader else 0,
        shown_size=shown_size(picture) if picture else None,
        detector=detector,
        fault=meter.latest[0].fault if meter.latest and camera.reader else None,
        clip_error=camera.clips.error(camera.spec.name),
        clips_allowed=camera.clips.is_on,
        cpu_s={work: ns / 1e9 for work, ns in meter.spent_ns.items()}
        | {LEARNING: learning.spent_s},
    )


async def model_statuses(camera: RunningCamera) -> list[ModelStatus]:
    return [
        ModelStatus(
            camera.spec.name,
            learner.name,
            learner.versions.id,
            learner.versions.pinned,
            tuple(await learner.versions.all()),
            _conditions(camera, learner),
            learner.proof.latest(_examiner(camera, learner)),
        )
        for learner in camera.learning.learners
    ]


def _conditions(camera: RunningCamera, learner: Learner[Any]) -> tuple[Condition, ...]:
    bank = camera.learning.conditions.bank
    numbers = learner.versions.by_condition()
    conditions = []
    for each in bank.conditions.values():
        is_active = each.number == bank.active
        version = numbers.get("0" if is_active or learner.versions.pinned else str(each.number))
        conditions.append(Condition(each.number, each.name, is_active, each.image_key, version))
    return tuple(conditions)


def _examiner(camera: RunningCamera, learner: Learner[Any]) -> Callable[[], Examiner] | None:
    """None while the camera is paused or starting."""
    if not learner.versions.is_started or camera.learning.slack.starting:
        return None
    if isinstance(learner, ClassifierLearner):
        return learner.examiner
    assert isinstance(learner, DetectorLearner)
    pictures = AnswerPictures(learner.versions.blobs)
    return partial(StudentExaminer, learner.stage, pictures, learner.answers.is_held_out)


def _stage_status(camera: RunningCamera, learner: Learner[Any]) -> StageStatus:
    activity: Literal["idle", "labelling", "training", "pinned"] = "idle"
    if learner.versions.pinned:
        activity = "pinned"
    elif learner.training:
        activity = "training"
    elif learner.is_learning and camera.reader:
        activity = "labelling"
    detect = camera.pipeline.detect
    classifier = learner if isinstance(learner, ClassifierLearner) else None
    return StageStatus(
        learner.name,
        "classify" if classifier else "detect",
        classifier.stage.upstream if classifier else None,
        classifier.classes if classifier else detect.labels if detect else (),
        camera.meter.served_by.get(learner.name),
        camera.meter.latency_ms(learner.name),
        learner.progress.agreement,
        learner.progress.impact,
        activity,
        objects_of(camera.pipeline, classifier.stage) if classifier else (),
    )


def _note(camera: RunningCamera, state: CameraState, detector: DetectorStatus | None) -> str:
    learning = camera.learning
    if state in (CameraState.PAUSED, CameraState.OFFLINE):
        return ""
    if camera.reader is None:
        return "Loading its models. The first start downloads them."
    if camera.warning:
        return camera.warning
    if detector and detector.is_strained:
        return f"{detector.reason} {detector.advice}".strip()
    training = [learner.name for learner in learning.learners if learner.is_learning]
    if training and learning.slack.is_starved:
        return "Learning is starved: frames take almost all of this machine. Lower some rates."
    if learning.conditions.monitor.doubt:
        return "Checking whether a change in the scene has hurt its models."
    if detector and detector.rung == "teacher" and not learning.has_student:
        return "Learning from whatever moves."
    if training:
        verb = "Retraining" if state is CameraState.DEGRADED else "Improving"
        return f"{verb} {' and '.join(training)}."
    if untaught := [
        x.name
        for x in learning.learners
        if not x.is_taught and x is not learning.detector and not x.versions.serving
    ]:
        return f"Label examples of two classes to teach {' and '.join(untaught)}."
    return "Steady." if learning.policy.adapts else "Settled."
