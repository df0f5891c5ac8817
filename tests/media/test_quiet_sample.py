import cv2
import numpy as np
import pytest

from driftline.analytics.background import is_still, thumbnail
from driftline.domain.errors import SourceError
from driftline.media.sample.feed import scene_of
from driftline.media.sources import parse_source
from tests.support.watching import read_all
from tests.support.wide_scene import WideScene


def quiet(options=""):
    return scene_of(parse_source(f"sample:quiet?{options}").sample)


def people(truth):
    return truth.boxes[np.array(truth.classes) == "person"]


def test_the_source_shows_a_picture_that_depends_only_on_its_options_and_the_time():
    last = read_all("sample:quiet?seed=2&first=0&duration=2").frames[-1]
    assert np.array_equal(last.picture.rgb(), quiet("seed=2&first=0").render(last.time_s).rgb)
    assert cv2.absdiff(last.picture.rgb(), quiet("seed=3").render(last.time_s).rgb).mean() > 10


@pytest.mark.parametrize("seed", [0, 1])
def test_visitors_come_soon_and_then_about_once_a_minute(seed):
    visitors = quiet(f"seed={seed}").timetable.between(0, 1800)
    gaps_s = np.diff([each.enter_s for each in visitors])
    assert visitors[0].enter_s < 9
    assert 30 <= gaps_s.min() < gaps_s.max() <= 90
    assert {each.direction for each in visitors} == {1, -1}
    assert 0 < sum(each.stop_s > 0 for each in visitors) < len(visitors) / 2
    assert len({each.person for each in visitors}) == len(visitors)


def test_a_source_says_when_visitors_come_and_how_many():
    scene = quiet("first=20&every=30&visitors=2&stop=0")
    assert [each.enter_s for each in scene.timetable.between(0, 600)] == [20, 50]
    assert [len(people(scene.truth(t))) for t in (19, 23, 31, 53, 83)] == [0, 1, 0, 1, 0]


def test_visitors_can_come_without_a_break():
    scene = quiet("first=0&every=4")
    assert all(len(people(scene.truth(time_s))) for time_s in range(1, 30))


def test_a_visitor_who_stops_stands_still_and_walks_on():
    scene = quiet("first=0&visitors=1&stop=300")
    assert np.array_equal(people(scene.truth(8)), people(scene.truth(300)))
    assert [len(people(scene.truth(t))) for t in (300, 311)] == [1, 0]


def test_a_persons_box_fits_what_was_drawn():
    drawn = quiet("first=0&visitors=1&stop=0").render(6)
    empty = quiet("visitors=0").render(6)
    rows, columns = np.nonzero(cv2.absdiff(drawn.rgb, empty.rgb).max(axis=2) > 55)
    extent = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert people(drawn.truth)[0] == pytest.approx(extent, abs=3)


def test_with_no_visitors_only_the_leaves_move_and_never_the_same_way():
    scene = quiet("visitors=0")
    renderings = [scene.render(time_s) for time_s in range(40)]
    assert all(np.array_equal(each.truth.boxes, renderings[0].truth.boxes) for each in renderings)
    assert set(renderings[0].truth.classes) == {"car"}
    first, *later = (thumbnail(each.rgb) for each in renderings)
    assert not any(is_still(first, each) for each in later)


def test_with_no_wind_the_picture_is_still():
    scene = quiet("visitors=0&wind=0")
    assert is_still(thumbnail(scene.render(0).rgb), thumbnail(scene.render(7).rgb))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sample:quiet?every=0", "every must be a number from 1"),
        ("sample:quiet?visitors=1.5", "visitors must be a whole number"),
        ("sample:quiet?cycle=60", "no option 'cycle'. It has seed, fps, duration, first"),
        ("sample:day?wind=0", "That one is for sample:quiet"),
    ],
)
def test_a_bad_option_is_explained(source, message):
    with pytest.raises(SourceError, match=message):
        parse_source(source)


def test_the_wide_scene_has_a_person_in_its_right_half():
    rendering = WideScene().render(3)
    assert rendering.rgb.shape == (360, 1280, 3)
    assert [box[0] > 640 for box in people(rendering.truth)] == [True]
