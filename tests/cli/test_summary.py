from collections import Counter

from rich.console import Console

from driftline.cli.summary import Summary
from driftline.domain.cameras import CameraSpec, CameraState
from driftline.domain.results import Status
from driftline.domain.status import CameraStatus, DetectorStatus
from driftline.engine.job import CameraProgress


def summary(frames, rung="teacher", advice="", late_frames=0):
    spec = CameraSpec("[red]gate", "sample", "traffic")
    counts = Counter({Status(status): count for status, count in frames.items()})
    detector = DetectorStatus(rung, "", advice, (), 320, 1, late_frames)
    status = CameraStatus(
        spec, CameraState.LIVE, None, counts, 0, None, 5, True, 1, "", 1, (), detector=detector
    )
    console = Console(width=300)
    with console.capture() as shown:
        Summary().show(console, [CameraProgress(status, None, 0, True, None, 0)], None)
    return shown.get()


def test_late_answers_are_told_even_if_the_camera_had_caught_up_by_the_end():
    text = summary({"on_time": 100, "skipped": 400}, late_frames=2)
    assert "[red]gate: this machine was too slow" in text
    assert "2 of 100 frames had the teacher's answers late. Lower --fps" in text


def test_a_deadline_that_the_teacher_cannot_meet_comes_with_its_own_advice():
    assert "late. Raise it." in summary({"warming": 50}, "late", "Raise it.", late_frames=50)


def test_missed_deadlines_are_told_unless_they_are_rare():
    assert "10 of 100 frames missed" in summary({"on_time": 90, "late": 4, "dropped": 6})
    assert "too slow" not in summary({"on_time": 99, "late": 1})
