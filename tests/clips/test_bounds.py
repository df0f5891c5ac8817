"""Which seconds become clips, and what bounds their length, their number and the memory."""

import asyncio

import pytest

from driftline.clips.buffer import LONGEST_GROUP_S, PacketBuffer
from driftline.clips.maker import ClipMaker, Cut
from driftline.clips.planner import ALLOWANCE_S, ClipPlanner, Window
from driftline.domain.events import Event, EventKind, Revision
from driftline.media.packets import CodedPicture, StreamFormat
from tests.support.clip_site import NAME, played

FORMAT = StreamFormat("h264", b"", (16, 16))


def event(at, label="car", kind=EventKind.OBJECT, **fields):
    return Event("id", NAME, kind, at, "", label, **fields)


def windows(*timed):
    """Each is the time at which something is noted, and an event or a revision."""
    planner = ClipPlanner()
    found = []
    for now_s, news in timed:
        found += planner.due(now_s)
        lists = ([news], []) if isinstance(news, Event) else ([], [news])
        assert planner.note(*lists, now_s, now_s) == 0
    return [(each.since_s, each.until_s) for each in (*found, *planner.due(10_000))]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([100], [(95, 105)]),
        ([100, 103, 109], [(95, 114)]),
        ([100, 120], [(95, 105), (115, 125)]),
        ([100, 106, 112, 118, 124], [(95, 123), (119, 129)]),
        ([100, 105, 110, 115, 120, 120.5], [(95, 125)]),
    ],
)
def test_overlapping_events_share_a_clip_up_to_its_longest(times, expected):
    assert windows(*((at, event(at)) for at in times)) == expected


def test_only_confirmed_objects_and_regions_count():
    assert windows(
        (10, event(10, kind=EventKind.HEALTH)),
        (20, event(20, track="never", confirmed=False)),
        (21, Revision("never", {}, confirmed=False)),
        (50, event(50, kind=EventKind.REGION)),
        (100, event(100, track="late", confirmed=False)),
        (102, event(102, kind=EventKind.ZONE, track="late", confirmed=False)),
        (114, Revision("late", {})),
        (115, Revision("late", {})),
    ) == [(45, 55), (95, 107)]


def test_an_event_that_is_confirmed_within_a_finished_clip_gets_no_second():
    late = event(101, track="late", confirmed=False)
    timed = (100, event(100)), (101, late), (103, event(103)), (115, Revision("late", {}))
    assert windows(*timed) == [(95, 108)]


def test_a_road_that_is_never_quiet_is_not_recorded_and_leaves_room_for_a_person():
    planner = ClipPlanner()
    kept_s = 0
    for now_s in range(0, 2 * 3600, 2):
        refused = planner.note([event(now_s)], [], now_s, now_s)
        kept_s += sum(window.length_s for window in planner.due(now_s))
        assert now_s - planner.needed_since_s(now_s) <= 32
    assert kept_s == pytest.approx(3 * ALLOWANCE_S, abs=30)
    refused += planner.note([event(now_s + 9), event(now_s + 18)], [], now_s, now_s)
    assert refused
    assert planner.note([event(now_s + 30, "person")], [], now_s, now_s) == 0


def test_people_who_have_used_their_own_minutes_go_on_with_the_rest():
    planner = ClipPlanner()
    refused = 0
    for now_s in range(0, 3600, 20):
        refused += planner.note([event(now_s, "person")], [], now_s, now_s)
        planner.due(now_s)
    assert refused == 0


def picture(at_s, is_keyframe, known=FORMAT):
    return CodedPicture(bytes(800), known, is_keyframe, at_s, at_s)


def test_the_buffer_keeps_whole_groups_within_its_size_and_its_time():
    buffer = PacketBuffer(most_bytes=25_000)
    assert not buffer.add(picture(0, False))
    assert all(buffer.add(picture(n, n % 10 == 0)) for n in range(100))

    def held(since_s, until_s):
        return [each.at_s for each in buffer.between(since_s, until_s)]

    assert held(0, 200) == [*range(80, 100)]
    assert held(95, 97) == [*range(90, 98)]
    assert held(100, 200) == held(0, 70) == []
    buffer.forget_before(95)
    assert (held(0, 200), buffer.size_bytes) == ([*range(90, 100)], 10_000)
    assert not buffer.add(picture(100, False, StreamFormat("h264", b"", (16, 16))))
    assert not buffer.add(picture(90 + LONGEST_GROUP_S, False))
    assert not all(buffer.add(picture(n, False)) for n in range(100, 120))
    assert buffer.size_bytes == 0


@pytest.mark.parametrize(
    ("main_times", "masks", "has_main"),
    [
        (range(11), (), True),
        (range(2, 11), (), True),
        (range(5), (), False),
        ([0, 1, 9, 10], (), False),
        (range(11), [((0, 0), (1, 0), (1, 1))], False),
    ],
)
def test_the_main_stream_is_used_unless_it_was_down_or_there_is_a_mask(main_times, masks, has_main):
    analysed, main = ([picture(n, True) for n in times] for times in (range(11), main_times))
    assert Cut(NAME, Window(0, 10), analysed, main, set(masks)).has_main == has_main


async def test_clips_that_cannot_be_made_are_counted_and_explained(site, monkeypatch):
    site.happen(2)
    assert await site.settled() == []
    assert "confirmed too late" in site.clips.error(NAME)
    monkeypatch.setattr(ClipMaker, "make", lambda *_: asyncio.Future())
    for n in range(1, 6):
        site.happen(-20 * n)
    await site.settled(3)
    assert site.clips.outcomes == {(NAME, "no_video"): 1, (NAME, "too_slow"): 2}
    assert "as fast as they come" in site.clips.error(NAME)
    await site.clips.release(NAME)


async def test_a_strained_machine_keeps_fewer_pictures_and_encodes_them_once_it_has_time(site):
    site.is_strained = True
    await asyncio.sleep(0.05)
    site.show("sample:day?duration=4&fps=10")
    site.happen(2)
    await asyncio.sleep(0.5)
    assert not site.clips.outcomes
    site.is_strained = False
    [(_, mp4)] = await site.settled()
    assert len(played(mp4)[0]) == 4
