from dataclasses import replace

from driftline.domain.cameras import CameraSpec
from driftline.engine.roster import merged, seeded

GATE = CameraSpec("nvr", "rtsp://a:old@127.0.0.1/cam?channel=1", "traffic")


def test_the_same_source_keeps_its_settings_from_the_dashboard():
    again = replace(GATE, source=GATE.source.replace("old", "new"), fps=2)
    assert merged(again, [replace(GATE, approve_first=True)]) == replace(again, approve_first=True)


def test_another_source_never_takes_over_a_stored_camera():
    second = replace(GATE, source=GATE.source.replace("=1", "=2"))
    assert merged(second, [GATE]).name == "nvr-2"
    assert merged(second, [GATE, replace(second, name="nvr-2")]).name == "nvr-2"


def test_a_sample_camera_gets_a_seed_that_is_not_in_use():
    others = [replace(GATE, source=f"sample?seed={seed}") for seed in (0, 2)]
    assert seeded("sample:day", [GATE, *others]) == "sample:day?seed=1"
