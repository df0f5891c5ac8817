from driftline.analytics.camera_health import CameraHealth
from driftline.domain.cameras import CameraState

LIVE, OFFLINE = CameraState.LIVE, CameraState.OFFLINE


def changes(health, *spells):
    """Each spell is a state, a fault and its seconds."""
    seconds = [(state, fault) for state, fault, length in spells for _ in range(length)]
    return [label for now, seen in enumerate(seconds) for label in health.changes(*seen, now)]


def test_a_quick_reconnection_and_a_dark_moment_are_not_news():
    spells = [(LIVE, None, 5), (OFFLINE, None, 3), (LIVE, "black", 3), (LIVE, None, 5)]
    assert changes(CameraHealth({}), *spells * 3) == []


def test_an_outage_and_a_fault_are_each_told_once_with_their_end():
    spells = [(OFFLINE, None, 60), (LIVE, None, 1), (OFFLINE, None, 60), (LIVE, "covered", 60)]
    told = changes(CameraHealth({}), *spells, (LIVE, None, 5))
    assert told == ["offline", "online", "covered", "clear"]


def test_a_restart_repeats_nothing_and_a_pause_is_no_outage():
    before = CameraHealth({})
    assert changes(before, (CameraState.PAUSED, None, 60), (OFFLINE, None, 9)) == ["offline"]
    spells = [(CameraState.CONNECTING, None, 9), (OFFLINE, None, 60), (LIVE, None, 5)]
    assert changes(CameraHealth(before.to_json()), *spells) == ["online"]
