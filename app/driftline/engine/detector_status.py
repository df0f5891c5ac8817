"""Which rung finds a camera's objects, why, and what its user can do about that."""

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
    classes = tuple(
        ClassTrust(name, label in trusted, record.objects, NEEDED_OBJECTS, record.recall)
        for label, (name, record) in enumerate(
            zip(learner.stage.labels, learner.trust.records, strict=True)
        )
    )
    framing = camera.meter.detected.framing if camera.meter.detected else None
    rung, reason, advice = _explain(camera, learner, classes)
    side = framing.side if framing and not camera.is_direct else learner.stage.model.size
    tiles = max(len(framing.tiles()) - 1, 1) if framing else 1
    return DetectorStatus(rung, reason, advice, classes, side, tiles)


def _explain(
    camera: RunningCamera, learner: DetectorLearner, classes: tuple[ClassTrust, ...]
) -> tuple[DetectorRung, str, str]:
    foreground = camera.foreground
    detected = camera.meter.detected
    theirs = _listed([each.name for each in classes if not each.is_trusted])
    ours = _listed([each.name for each in classes if each.is_trusted])
    if foreground.is_direct:
        reason = "This machine can afford the general detector on every frame that moves."
        return "teacher", reason, ""
    if not theirs:
        reason = "This camera's own detector has proved itself on everything that it looks for."
        return "student", reason, ""
    if foreground.is_too_slow:
        slo_ms = foreground.needed_slo_s * 1000
        reason = (
            f"The general detector is too slow here for a deadline of {camera.spec.slo_ms:g} ms, "
            f"so it reports {theirs} late, and may miss one that passes quickly."
        )
        return "late", reason, f"Raise this camera's deadline to {round(slo_ms + 50, -2):g} ms."
    if foreground.teacher is None:
        return "late", f"The general detector, which looks for {theirs}, has yet to load.", ""
    if detected and detected.is_behind:
        reason = f"The machine is too busy to look for {theirs} in time, so answers come late."
        return "late", reason, _MAKE_ROOM
    reason = f"The general detector looks for {theirs} {_why(camera, learner)}."
    if ours:
        reason += f" This camera's own detector has proved itself on {ours}."
    if foreground.is_thinned:
        reason += " Many cameras want it now, so it looks less often."
    return "both" if ours else "teacher", reason, _MAKE_ROOM if foreground.is_thinned else ""


def _why(camera: RunningCamera, learner: DetectorLearner) -> str:
    if camera.learning.conditions.monitor.doubt:
        return "while it checks whether the new light has blinded this camera's own detector"
    if learner.is_degraded:
        return "because this camera's own detector has been missing them, and is retraining"
    if learner.versions.pinned:
        return "because the pinned version has not proved itself on them"
    return f"until this camera's own detector has found {NEEDED_OBJECTS} different ones that moved"


def _listed(names: list[str]) -> str:
    quoted = [f"“{name}”" for name in names]
    return " and ".join(filter(None, (", ".join(quoted[:-1]), *quoted[-1:])))
