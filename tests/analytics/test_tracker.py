import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.analytics.motion import BoxFilter, pose_of
from driftline.analytics.tracker import Tracker
from driftline.domain.detections import Detections


def seen(*objects):
    """Each object is (x, y), then optionally its side, score and label."""
    rows = np.array([(*one, *(40, 0.9, 0)[len(one) - 2 :]) for one in objects]).reshape(-1, 5)
    centres, half = rows[:, :2], rows[:, 2:3] / 2
    boxes = np.hstack([centres - half, centres + half]).astype(np.float32)
    return Detections.untracked(boxes, rows[:, 3], rows[:, 4].astype(np.int64))


def follow(frames, fps=5.0):
    tracker = Tracker(high_score=0.6, low_score=0.2)
    return [tracker.update(seen(*f), n / fps).tracks.tolist() for n, f in enumerate(frames)]


def test_a_confident_detection_is_reported_at_once_with_its_own_box():
    tracker = Tracker(0.6, 0.2)
    for time_s, x in ((0.0, 100), (0.2, 113)):
        detections = seen((400, 400, 40, 0.5), (x, 100))
        reported = tracker.update(detections, time_s)
        assert reported.tracks.tolist() == [1]
        assert reported.boxes.tolist() == detections.boxes[1:].tolist()


@pytest.mark.parametrize("fps", [1, 2.5, 5, 30])
def test_objects_that_pass_each_other_keep_their_tracks_at_any_rate(fps):
    times = np.arange(0, 8, 1 / fps)
    jitter = np.random.default_rng(0).normal(0, 1.5, (len(times), 2))
    frames = [
        [(50 * t + a, 100), (400 - 50 * t + b, 125)]
        for t, (a, b) in zip(times, jitter, strict=True)
    ]
    assert follow(frames, fps) == [[1, 2]] * len(times)


def test_cars_that_pass_their_own_length_between_frames_are_followed():
    frames = [[(60 * n, 100), (60 * n - 170, 100), (600 - 70 * n, 160)] for n in range(10)]
    assert follow(frames) == [[1, 2, 3]] * 10


@pytest.mark.parametrize("direction", [1, -1])
def test_a_car_that_grows_or_shrinks_fast_in_perspective_is_followed(direction):
    distances_m = np.arange(60, 9, -5)[::direction]  # 90 km/h at 5 fps.
    frames = [[(320 + 2000 / z, 50 + 5000 / z, 1600 / z)] for z in distances_m]
    assert follow(frames) == [[1]] * len(frames)


def test_a_doubtful_detection_only_continues_an_established_track():
    scores = (0.9, 0.4, 0.9, 0.4, 0.1, 0.9)
    assert follow([[(100, 100, 40, score)] for score in scores]) == [[1], [], [1], [1], [], [1]]


def test_a_doubtful_detection_neither_doubles_a_track_nor_drags_it_away():
    settled = [[(100, 100)]] * 3
    assert follow([*settled, [(102, 100, 40, 0.4), (100, 100)]])[-1] == [1]
    assert follow([*settled, [(130, 100, 40, 0.4)]])[-1] == []


def test_someone_who_turns_back_keeps_their_track():
    frames = [[(15 * n, 100)] for n in (*range(10), *range(8, 0, -1))]
    assert follow(frames) == [[1]] * len(frames)


def test_a_track_never_changes_label():
    assert follow([[(100, 100, 40, 0.9, label)] for label in (0, 0, 1, 0)]) == [[1], [1], [2], [1]]


@pytest.mark.parametrize(("hidden_frames", "track"), [(5, 1), (15, 2)])
def test_a_track_outlasts_a_short_occlusion_only(hidden_frames, track):
    frames = [[(20 * n, 100)] for n in range(6 + hidden_frames)]
    frames[5:-1] = [[]] * hidden_frames
    assert follow(frames)[-1] == [track]


def test_after_a_long_gap_only_what_stayed_in_place_keeps_its_track():
    tracker = Tracker(0.6, 0.2)
    for n in range(5):
        tracker.update(seen((100, 100), (20 * n, 300)), n / 5)
    assert tracker.update(seen((101, 100), (150, 300)), 3600).tracks.tolist() == [1, 3]
    assert tracker.live_ids == [1, 3]


def test_the_filter_learns_a_steady_velocity():
    box = BoxFilter(pose_of(seen((0, 500)).boxes[0]))
    for n in range(1, 6):
        box.predict(0.2)
        box.correct(pose_of(seen((20 * n, 500 - 10 * n)).boxes[0]))
    before = np.array(box.pose[:2])
    box.predict(1.0)
    assert box.pose[:2] - before == pytest.approx((100, -50), rel=0.02)


def test_a_reset_ends_every_track_and_reuses_no_id():
    tracker = Tracker(0.6, 0.2)
    tracks = [tracker.update(seen((20 * n, 500 - 10 * n)), n / 5).tracks.tolist() for n in range(6)]
    assert (tracks, tracker.live_ids) == ([[1]] * 6, [1])
    tracker.reset()
    assert tracker.update(seen((120, 440)), 1.2).tracks.tolist() == [2]


OBJECTS = st.tuples(
    st.floats(0, 200), st.floats(0, 200), st.floats(0, 4000), st.floats(0, 1), st.integers(0, 1)
)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.tuples(st.floats(-1, 4), st.lists(OBJECTS, max_size=5)), max_size=10))
def test_whatever_comes_ids_are_unique_and_nothing_confident_is_lost(frames):
    tracker, time_s, ended = Tracker(0.6, 0.2), 0.0, set()
    for step_s, objects in frames:
        time_s += step_s
        detections, before = seen(*objects), set(tracker.live_ids)
        reported = tracker.update(detections, time_s)
        tracks = set(reported.tracks.tolist())
        assert len(tracks) == len(reported)
        assert tracks <= set(tracker.live_ids) - ended
        assert (reported.scores >= 0.6).sum() == (detections.scores >= 0.6).sum()
        ended |= before - set(tracker.live_ids)


def test_a_box_that_is_not_a_number_disturbs_no_other_track():
    assert [tracks[0] for tracks in follow([[(100, 100), (np.nan, 0)]] * 4)] == [1] * 4
