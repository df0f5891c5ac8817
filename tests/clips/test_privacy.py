"""What a mask hides never reaches the disk, whenever that mask is drawn."""

import asyncio
from dataclasses import replace

import pytest

from driftline.clips.maker import ClipMaker
from driftline.domain.events import Revision
from tests.support.clip_site import NAME, SPEC, played
from tests.support.clips import ffmpeg

TOP = ((0, 0), (1, 0), (1, 0.25), (0, 0.25))
BOTTOM = ((0, 0.75), (1, 0.75), (1, 1), (0, 1))


@pytest.fixture(scope="module")
def white(tmp_path_factory):
    path = tmp_path_factory.mktemp("white") / "white.mp4"
    return ffmpeg("-f lavfi -i color=white:s=96x64:r=10:d=4 -pix_fmt yuv420p", path)


@pytest.fixture
def held_maker(monkeypatch):
    """A clip that has been made waits for the second event before it is stored."""
    is_made, may_go_on = asyncio.Event(), asyncio.Event()
    make = ClipMaker.make

    async def make_and_wait(maker, cut):
        made = await make(maker, cut)
        is_made.set()
        await may_go_on.wait()
        return made

    monkeypatch.setattr(ClipMaker, "make", make_and_wait)
    return is_made, may_go_on


async def black_parts(site):
    """In every picture of the only file that there is: the top, the middle and the bottom."""
    await site.settled()
    (key,) = site.store.blobs.list()
    _, pictures = played(site.store.blobs.get(key))
    assert len(pictures) == 40
    parts = slice(16), slice(28, 36), slice(48, 64)
    return [all(picture[rows].max() < 10 for picture in pictures) for rows in parts]


async def test_a_mask_covers_what_was_buffered_before_it_was_drawn(site, white):
    site.show(white)
    site.happen(2)
    await site.mask(TOP)
    assert await black_parts(site) == [True, False, False]


async def test_a_mask_that_is_moved_still_covers_what_came_while_it_was_there(site, white):
    await site.mask(TOP)
    site.show(white)
    await site.mask(BOTTOM)
    await site.mask()
    site.happen(2)
    assert await black_parts(site) == [True, False, True]


async def test_a_clip_that_is_ready_is_made_again_for_a_new_mask(site, white, held_maker):
    is_made, may_go_on = held_maker
    site.show(white)
    site.happen(2)
    await is_made.wait()
    await site.mask(BOTTOM)
    may_go_on.set()
    assert await black_parts(site) == [False, False, True]


async def test_nothing_is_written_once_clips_are_turned_off(site, white, held_maker):
    is_made, may_go_on = held_maker
    site.show(white)
    site.happen(2)
    await is_made.wait()
    await site.clips.follow(replace(SPEC, clips=False))
    may_go_on.set()
    site.show(white)
    site.happen(6)
    await site.clips.close()
    assert (site.store.blobs.list(), site.clips.outcomes) == ([], {(NAME, "stopped"): 1})


async def test_only_a_confirmed_event_is_kept(site, white):
    site.show(white)
    event = site.happen(2, confirmed=False)
    await asyncio.sleep(0.1)
    assert site.store.blobs.list() == []
    site.clips.note(NAME, (), [Revision(event.track, {})])
    assert await black_parts(site) == [False] * 3
