"""Which rung finds a camera's objects, why, and what its user can do about that."""

import math
from collections.abc import Iterable

from driftline.adaptation.amendments import Amending
from driftline.adaptation.trust import NEEDED_OBJECTS
from driftline.domain.status import ClassTrust, DetectorRung, DetectorStatus
from driftline.engine.running_camera import RunningCamera
from driftline.learning.detector import DetectorLearner

_MAKE_ROOM = "Lower some cameras' rates, or draw an ignore mask over whatever keeps moving."


def detector_status(camera: RunningCamera) -> DetectorStatus | None:
    """None for a camera that has no detector, or is not running."""
    learner = camera.learning.detector
    if learner is None or camera.reader is None:
        return None
    trusted = camera.learning.guidance.trusted if camera.learning.has_student else frozenset()
    own = learner.stage.untaught
    records = [(each.objects, each.recall) for each in learner.trust.records]
    if camera.is_direct:
        records = [(each.objects, None) for each in learner.record.amendments.records]
    classes = tuple(
        ClassTrust(
            name,
            label in trusted,
            objects,
            NEEDED_OBJECTS,
            recall,
            label in own,
            camera.is_direct and label in trusted - own,
        )
        for label, (name, (objects, recall)) in enumerate(
            zip(learner.stage.labels, records, strict=True)
        )
    )
    framing = camera.meter.detected.framing if camera.meter.detected else None
    rung, reason, advice = _explain(camera, learner, classes)
    if not advice and camera.meter.is_missing_deadlines:
        reason += " The machine is busy, so many frames miss their deadline."
        advice = _MAKE_ROOM
    is_scaled = camera.foreground.teacher is not None and not camera.is_direct
    side = framing.side if framing and is_scaled else learner.stage.model.size
    tiles = max(len(framing.tiles()) - 1, 1) if framing else 1
    return DetectorStatus(rung, reason, advice, classes, side, tiles, camera.meter.answered_late)


def is_any_strained(cameras: Iterable[RunningCamera]) -> bool:
    return any(status and status.is_strained for status in map(detector_status, cameras))


def _explain(
    camera: RunningCamera, learner: DetectorLearner, classes: tuple[ClassTrust, ...]
) -> tuple[DetectorRung, str, str]:
    foreground = camera.foreground
    theirs = _listed([each.name for each in classes if not each.is_trusted])
    ours = _listed([each.name for each in classes if each.is_trusted])
    if len(classes) > 1 and not ours:
        theirs = "objects"
    if not learner.is_taught:
        advice = (
            "" if ours else "Teach it from a picture, or answer its questions on the Label page."
        )
        return "student", f"Only people teach it to find {ours or theirs}.", advice
    if foreground.is_direct:
        return "both" if ours else "teacher", _explain_direct(learner, classes), ""
    if not theirs:
        return "student", "The student has proved itself on everything that it looks for.", ""
    if foreground.is_too_slow:
        slo_ms = math.ceil(foreground.needed_slo_s * 10) * 100
        reason = (
            f"The teacher is too slow on this machine for a deadline of {camera.spec.slo_ms:g} ms, "
            f"so it reports {theirs} late, and may miss what passes quickly."
        )
        return "late", reason, f"Raise this camera's deadline to {slo_ms} ms or more."
    if foreground.teacher is None:
        return "late", f"The teacher, which looks for {theirs}, has yet to load.", ""
    if not foreground.is_ready:
        reason = f"The teacher has failed, so it reports {theirs} late until it is tried again."
        return "late", reason, "If this lasts, see the server's log."
    if any(camera.meter.lately_late):
        reason = f"The machine is too busy to look for {theirs} in time, so answers come late."
        return "late", reason, _MAKE_ROOM
    reason = f"The teacher looks for {theirs} {_why(camera, learner)}."
    if ours:
        reason += f" The student finds {ours} alone."
    if camera.meter.detected and camera.meter.detected.is_yielding:
        reason += " It looks less often to leave time for training, and the student helps."
    elif foreground.is_thinned:
        reason += " The machine is busy, so the teacher looks less often than it should."
    return "both" if ours else "teacher", reason, _MAKE_ROOM if foreground.is_thinned else ""


def _explain_direct(learner: DetectorLearner, classes: tuple[ClassTrust, ...]) -> str:
    reason = "The general detector is run on every frame that moves."
    amended = [
        (each.name, record)
        for each, record in zip(classes, learner.record.amendments.records, strict=True)
        if each.is_trusted and record.amending
    ]
    for name, record in amended:
        alone, now = (record.tally(way).value for way in (Amending.NOTHING, record.amending))
        removes = " and removes what it invents" * (record.amending == Amending.ADDS_AND_REMOVES)
        reason += (
            f" The student adds what it misses of “{name}”{removes}, which raises agreement with "
            f"a closer look from {alone:.0%} to {now:.0%}."
        )
    return reason if amended else f"{reason} The student helps only where it proves better."


def _why(camera: RunningCamera, learner: DetectorLearner) -> str:
    if learner.versions.pinned:
        return "because the student's pinned version has not proved itself"
    doubt = camera.learning.conditions.monitor.doubt
    if doubt and doubt.is_of_lighting and learner.trust.labels:
        return "while it checks whether the student still sees in the new light"
    if learner.is_degraded:
        return "because the student has been missing some, and is retraining"
    return "until this camera's student has proved itself"


def _listed(names: list[str]) -> str:
    quoted = [f"“{name}”" for name in names]
    return " and ".join(filter(None, (", ".join(quoted[:-1]), *quoted[-1:])))
