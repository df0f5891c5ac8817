"""Boxes that jitter on a line or on a zone's edge, in a picture of 1280 × 720."""

import math
import random

import pytest

from driftline.analytics.event_detector import EventDetector
from driftline.domain.layout import Layout, Line, Zone
from driftline.domain.results import FoundObject, FrameResult, Status

WIDTH, HEIGHT = 1280, 720
PERSON, FAR_PERSON, BUS = (150, 400), (30, 80), (500, 300)


def events(offsets, size=PERSON, degrees=0, jitter=0.0, fps=5, seed=0, edge_y=520):
    """The crossings and the count of entries, for a foot at these pixels past the edge."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))

    def pixel(along, past):
        return WIDTH / 2 + along * cos - past * sin, edge_y + along * sin + past * cos

    corners = [pixel(*each) for each in ((-300, 0), (300, 0), (300, 300), (-300, 300))]
    points = tuple((x / WIDTH, y / HEIGHT) for x, y in corners)
    layout = Layout(lines=(Line("door", *points[:2]),), zones=(Zone("hall", points),))
    detector, draw, raised = EventDetector("cam", layout, {}, 0.0), random.Random(seed), []
    for index, offset in enumerate(offsets):
        (x, y), (width, height), now_s = pixel(0, offset), size, index / fps
        sides = zip((x - width / 2, y - height, x + width / 2, y), size * 2, strict=True)
        box = tuple(draw.gauss(side, jitter * extent) for side, extent in sides)
        objects = (FoundObject(box, "person", 0.9, 1, {}),)
        result = FrameResult("cam", 0, now_s, Status.ON_TIME, 1.0, WIDTH, HEIGHT, {}, objects)
        brought = detector.see(result, now_s, now_s)
        raised += brought.events if brought else []
    crossings = [event.direction for event in raised if event.kind == "line"]
    return crossings, sum(event.kind == "zone" for event in raised)


def walk(start, end, step=10):
    return list(range(start, end, step if end > start else -step))


@pytest.mark.parametrize("size", [PERSON, FAR_PERSON, BUS])
@pytest.mark.parametrize("degrees", [0, 30, 90, 135])
def test_what_waits_a_minute_on_a_line_crosses_it_once(size, degrees):
    path = walk(-180, 0) + [0] * 300 + walk(0, 180)
    for seed in range(5):
        assert events(path, size, degrees, jitter=0.02, seed=seed) == (["in"], 1)


def test_one_who_is_first_seen_on_a_line_and_stays_there_has_not_crossed():
    assert events([0] * 300, jitter=0.02)[0] == []


def test_a_real_return_counts():
    there_and_back = walk(-100, 100) + walk(100, -100)
    assert events(there_and_back * 2, jitter=0.02)[0] == ["in", "out"] * 2


def test_a_line_near_the_pictures_edge_counts_one_who_cannot_get_far_beyond_it():
    in_and_out = walk(29, -200) + walk(-200, 29) + [29]
    assert events(in_and_out, edge_y=690)[0] == ["out", "in"]


@pytest.mark.parametrize("outside", [6, 9, 12, 15, 18])
def test_one_who_waits_just_outside_a_zone_does_not_enter_it_again(outside):
    path = walk(-150, 100, 50) + walk(100, 0, 50) + [-outside] * 120
    for seed in range(5):
        assert events(path, jitter=0.02, fps=1, seed=seed)[1] == 1


@pytest.mark.parametrize("back", [[5] * 60, walk(-20, 70)], ids=["to stay", "well inside"])
def test_one_who_left_a_zone_by_a_step_and_comes_back_enters_again(back):
    assert events(walk(-100, 100) + walk(100, -20) + [-20] * 15 + back)[1] == 2
