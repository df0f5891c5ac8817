from dataclasses import replace

import pytest

from driftline.scheduling.admission import CameraLoad, Compute, admit, capacity, fits, utilisation
from driftline.scheduling.specs import Partition, Quality, StageSpec
from tests.support.scheduler_rig import CLASSIFY, MS, TRUNK, model, stream

MACHINE = Compute((Partition("0"), Partition("1")), learning_share=0.2)
MODELS = {"detector": model("detector", 20), "slow": model("slow", 300), "trunk": TRUNK}


def cameras(count, *, decode=0.0, **timing):
    return [CameraLoad(stream(f"camera-{n}", **timing), decode) for n in range(count)]


def test_a_refusal_says_what_would_fit_and_that_is_true():
    *admitted, candidate = cameras(10, decode=0.07)
    advice = admit(MACHINE, MODELS, admitted, candidate)
    assert not advice.fits
    assert "nine cameras fit at 5 fps, twelve at 3" in advice.message
    assert fits(MACHINE, MODELS, admitted)
    assert fits(MACHINE, MODELS, cameras(12, decode=0.07, period_ms=333))
    assert not fits(MACHINE, MODELS, cameras(13, decode=0.07, period_ms=333))


@pytest.mark.parametrize(
    ("candidate", "fix"),
    [
        (CameraLoad(stream("new", period_ms=33)), "ower its rate to 5 fps"),
        (CameraLoad(stream("new", slo_ms=15)), "aise its SLO to"),
        (CameraLoad(stream("new", period_ms=1000), decode=0.3), "sub-stream"),
    ],
)
def test_a_refusal_names_a_fix_for_the_new_camera(candidate, fix):
    assert fix in admit(MACHINE, MODELS, cameras(15), candidate).message


def test_decoding_viewers_overheads_and_learning_all_count():
    camera = CameraLoad(stream("a"), decode=0.2, frame_ns=10 * MS, viewers=0.05)
    used = utilisation(replace(MACHINE, overhead=0.1), MODELS, [camera])
    assert used == pytest.approx(0.2 + (0.1 + 0.2 + 0.05 + 0.05 + 0.1) / 2)


@pytest.mark.parametrize(
    ("cores", "serial", "most"),
    [(1, 0.0, 8), (1, 0.5, 8), (2, 0.0, 16), (2, 0.5, 10), (9, 0.5, 14)],
)
def test_threads_that_keep_each_other_waiting_gain_less_from_each_further_core(cores, serial, most):
    machine = Compute(tuple(Partition(str(n)) for n in range(cores)), serial=serial)
    assert capacity(machine, MODELS, CameraLoad(stream("a", slo_ms=2000))) == most


def test_the_replay_refuses_a_light_load_whose_frames_could_come_together():
    light = cameras(12, period_ms=2000, slo_ms=100)
    assert utilisation(MACHINE, MODELS, light) < 0.5
    assert capacity(MACHINE, MODELS, light[0]) == 10


def test_the_replay_refuses_a_camera_whose_long_stage_would_block_a_tight_one():
    slow = CameraLoad(stream("slow", StageSpec("detect", "slow"), period_ms=5000, slo_ms=5000))
    assert admit(MACHINE, MODELS, cameras(1), slow).fits
    assert not admit(MACHINE, MODELS, cameras(1, slo_ms=100), slow).fits


def test_a_first_stage_slower_than_the_frame_rate_cannot_use_a_second_core():
    slow = CameraLoad(stream("slow", StageSpec("detect", "slow"), period_ms=250, slo_ms=5000))
    assert not admit(MACHINE, MODELS, [], slow).fits


def test_a_changed_camera_is_not_counted_twice():
    full = cameras(capacity(MACHINE, MODELS, cameras(1)[0]))
    assert admit(MACHINE, MODELS, full, full[0]).fits
    assert not admit(MACHINE, MODELS, full, CameraLoad(stream("new"))).fits
    assert admit(MACHINE, MODELS, full, CameraLoad(stream("file", slo_ms=None))).fits


def test_a_lower_accuracy_floor_admits_more_cameras():
    def count(floor):
        stage = replace(CLASSIFY, upstream=None, items=20, quality=Quality(floor=floor))
        return capacity(MACHINE, MODELS, CameraLoad(stream("a", stage)))

    assert [count(1.0), count(0.95), count(0.5)] == [8, 16, 32]
