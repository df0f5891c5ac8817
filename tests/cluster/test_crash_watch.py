"""An engine's life on a virtual clock, with cameras that may crash it."""

import pytest

from driftline.cluster.crash_watch import CrashWatch

CAMERAS = "abcd"
RESTART_S = 3


def live(seconds, fatal_after_s=None, kills=()):
    """`c` crashes it so long after starting. Returns each camera's seconds down, and the ends."""
    watch = CrashWatch()
    started = {}
    down_s = dict.fromkeys(CAMERAS, 0)
    ends = []
    for now in range(seconds):
        is_crash = "c" in started and now - started["c"] == fatal_after_s
        if is_crash or now in kills:
            watch.note_end(list(started), now, is_crash=is_crash)
            started.clear()
            ends.append(now)
        for camera in (each for each in CAMERAS if each not in started):
            is_up = not ends or now >= ends[-1] + RESTART_S
            if is_up and not watch.is_held(camera, now) and not watch.awaits_trial(camera, now):
                watch.note_start(camera, now)
                started[camera] = now
            else:
                down_s[camera] += 1
    return down_s, ends


@pytest.mark.parametrize("fatal_after_s", [1, 8, 25])
def test_the_camera_that_crashes_its_engine_is_left_out_and_the_others_run(fatal_after_s):
    down_s, ends = live(3600, fatal_after_s)
    assert down_s["c"] > 3300
    assert max(down_s[camera] for camera in "abd") < 150
    assert len(ends) <= 10
    assert ends[-1] > 2400, "It is still tried again."


def test_an_engine_that_lasts_a_while_is_only_restarted():
    down_s, ends = live(600, fatal_after_s=60)
    assert set(down_s.values()) == {RESTART_S * len(ends)}


@pytest.mark.parametrize("kills", [range(10, 60, 10), range(10, 3000, 130)])
def test_kills_from_outside_delay_no_camera(kills):
    down_s, _ = live(3600, kills=kills)
    assert set(down_s.values()) == {RESTART_S * len(kills)}
