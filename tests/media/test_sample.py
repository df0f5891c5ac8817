from collections import Counter
from itertools import groupby

import cv2
import numpy as np
import pytest

from driftline.domain.boxes import overlaps
from driftline.media.sample.scene import SampleScene
from driftline.media.sample.traffic import Script, Vehicle, Visit
from tests.support.clips import write_clip
from tests.support.watching import read_all


def test_a_picture_depends_only_on_the_seed_and_the_time():
    scene = SampleScene(3)
    for time_s in (300, 170, 171, 5):
        scene.render(time_s)
    assert np.array_equal(scene.render(171.4).rgb, SampleScene(3).render(171.4).rgb)


def test_each_seed_has_its_own_street():
    one, other = (SampleScene(seed, traffic=Script()).render(0).rgb for seed in (1, 2))
    assert cv2.absdiff(one, other).mean() > 10


def named(weather):
    if weather.darkness > 0:
        return "night" if weather.darkness == 1 else "twilight"
    return "rain" if weather.rain > 0 else "day"


def test_the_conditions_come_in_turn_after_a_long_day():
    scene = SampleScene()
    runs = [
        (name, len(list(run))) for name, run in groupby(named(scene.weather(t)) for t in range(360))
    ]
    assert [name for name, _ in runs] == ["day", "twilight", "night", "twilight", "day", "rain"]
    assert runs[0][1] >= 150
    assert named(SampleScene(cycle_s=60, start_s=30).weather(66)) == "night"


def test_dusk_is_gradual_and_night_is_dark():
    scene = SampleScene(traffic=Script())
    levels = np.array([scene.render(time_s).rgb.mean() for time_s in range(148, 192)])
    assert levels[-1] < levels[0] / 3
    assert np.abs(np.diff(levels)).max() < 8


@pytest.mark.parametrize("seed", [0, 1])
def test_the_road_is_busy_with_every_class_and_nothing_overlaps(seed):
    scene = SampleScene(seed)
    truths = [scene.truth(time_s) for time_s in range(600)]
    assert np.mean([2 <= len(truth.boxes) <= 6 for truth in truths]) > 0.9
    classes = {(t, c) for truth in truths for t, c in zip(truth.tracks, truth.classes, strict=True)}
    assert len(classes) == len(dict(classes))
    assert all(Counter(dict(classes).values())[kind] > 20 for kind in ("car", "truck", "bus"))
    assert not any(np.triu(overlaps(truth.boxes, truth.boxes), 1).any() for truth in truths)


@pytest.mark.parametrize("kind", ["car", "truck", "bus"])
def test_a_box_fits_what_was_drawn(kind):
    drawn = SampleScene(traffic=Script([Visit(Vehicle(1, kind))])).render(4)
    empty = SampleScene(traffic=Script()).render(4)
    rows, columns = np.nonzero(cv2.absdiff(drawn.rgb, empty.rgb).max(axis=2) > 50)
    extent = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert drawn.truth.boxes[0] == pytest.approx(extent, abs=2)


def test_a_scripted_car_drives_in_parks_and_leaves():
    scene = SampleScene(traffic=Script([Visit(Vehicle(7), enter_s=10, park_s=60)]))
    assert [scene.truth(t).tracks.tolist() for t in (9, 12, 40, 76, 79)] == [[], [7], [7], [7], []]
    assert np.array_equal(scene.truth(14).boxes, scene.truth(74).boxes)
    assert not np.array_equal(scene.truth(12).boxes, scene.truth(14).boxes)


def test_the_sample_source_shows_its_scene_at_each_frames_time():
    watch = read_all("sample:night?seed=2&duration=2&fps=15")
    assert watch.reader.total_frames == len(watch.frames) == 30
    assert [frame.due for frame in watch.frames] == [n % 3 == 0 for n in range(30)]
    assert not any(frame.damaged for frame in watch.frames)
    last = watch.frames[-1]
    assert np.array_equal(last.picture.rgb(), SampleScene(2, "night").render(last.time_s).rgb)


def test_a_written_clip_matches_its_scene_and_its_truth(tmp_path):
    scene = SampleScene(1, "day")
    clip = write_clip(tmp_path / "road.mp4", scene, seconds=1)
    frames = read_all(clip.path).frames
    assert len(frames) == len(clip.truth) == 5
    assert cv2.absdiff(frames[4].picture.rgb(), scene.render(0.8).rgb).mean() < 5
    assert len(clip.truth_csv.read_text().splitlines()) == 1 + sum(len(t.boxes) for t in clip.truth)
