from dataclasses import replace

from prometheus_client.parser import text_string_to_metric_families

from driftline.domain.cameras import CameraSpec, CameraState
from driftline.domain.latencies import Latencies
from driftline.domain.results import FrameResult, Status
from driftline.domain.scores import Score
from driftline.domain.status import (
    CameraStatus,
    ClassTrust,
    DetectorStatus,
    PartitionStatus,
    StageStatus,
)
from driftline.outputs.metrics import Metrics


def camera(name="gate", agreement=None):
    stage = StageStatus("detect", "detect", None, ("vehicle",), None, None, agreement, None, "idle")
    spec = CameraSpec(name, "rtsp://user:secret@127.0.0.1/a", "traffic")
    frames = {Status.ON_TIME: 7, Status.LATE: 1}
    return CameraStatus(
        spec, CameraState.LIVE, None, frames, 0.2, None, 5, False, 1, "", 1, (stage,)
    )


def scrape(metrics, cameras, partitions=(), latencies=None):
    text = metrics.render(cameras, partitions, latencies or Latencies()).decode()
    assert "secret" not in text
    return {
        (sample.name.removeprefix("driftline_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_a_scrape_shows_frames_states_and_partitions_under_any_camera_name():
    name = 'say "a\\b"} 1'
    core = PartitionStatus("core 0", "CPU core", 0.5, 0.1, 0.2, 0.3, 0.4, other_programs=0.25)
    found = scrape(Metrics(), [camera(name)], [core])
    assert (found["frames_total", name, "on_time"], found["frames_total", name, "dropped"]) == (
        7,
        0,
    )
    assert (found["camera_state", name, "live"], found["camera_state", name, "offline"]) == (1, 0)
    assert found["partition_time_ratio", "CPU core", "core 0", "training"] == 0.3
    assert found["partition_time_ratio", "CPU core", "core 0", "idle"] == 0.4
    assert found["partition_other_programs_ratio", "CPU core", "core 0"] == 0.25


def test_agreement_comes_with_its_count_and_is_absent_while_unknown():
    found = scrape(Metrics(), [camera("new"), camera("old", Score(0.9, 40))])
    assert found["stage_agreement_ratio", "old", "detect"] == 0.9
    assert found["stage_agreement_samples", "old", "detect"] == 40
    assert ("stage_agreement_ratio", "new", "detect") not in found


def test_a_live_camera_with_late_answers_is_strained_until_its_frames_stop():
    classes = ClassTrust("vehicle", True, 9, 8, 0.9), ClassTrust("person", False, 2, 8, None)
    late = replace(camera(), detector=DetectorStatus("late", "Busy.", "", classes, 320, 1, 6))
    found = scrape(Metrics(), [late])
    assert (found["detector_rung", "gate", "late"], found["detector_rung", "gate", "both"]) == (
        1,
        0,
    )
    assert [found["detector_trusted", "gate", each.name] for each in classes] == [1, 0]
    assert (found["detector_strained", "gate"], found["detector_late_frames_total", "gate"]) == (
        1,
        6,
    )
    offline = scrape(Metrics(), [replace(late, state=CameraState.OFFLINE)])
    assert ("detector_strained", "gate") not in offline


def test_latency_counts_analysed_frames_and_goes_with_its_camera():
    here, there = Latencies(), Latencies()
    here.observe(FrameResult("gate", 0, 0, Status.ON_TIME, 50, 640, 360))
    here.observe(FrameResult("gate", 1, 0, Status.SKIPPED, None, 640, 360))
    there.observe(FrameResult("gate", 0, 0, Status.LATE, 6000, 640, 360))
    both = Latencies.total(here, there)
    found = scrape(Metrics(), [camera()], latencies=both)
    assert found["frame_latency_seconds_count", "gate"] == 2
    assert found["frame_latency_seconds_sum", "gate"] == 6.05
    bounds = "0.025", "0.05", "5.0", "+Inf"
    assert [found["frame_latency_seconds_bucket", "gate", x] for x in bounds] == [0, 1, 1, 2]
    assert not any("gate" in key for key in scrape(Metrics(), [], latencies=both))
