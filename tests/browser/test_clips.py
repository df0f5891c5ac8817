"""Clips that were really cut, played and sought in Chromium, with no camera running."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from driftline.storage.store import Store
from tests.support.clip_site import clip_site
from tests.support.clips import ffmpeg
from tests.support.events import event
from tests.support.served import data_folder

UNCLIPPED = event(time.time(), camera="spare")
LEVELS_A_SECOND = 12
BRIGHTENING = f"-f lavfi -i color=s=96x64:r=10:d=16,geq=16+{LEVELS_A_SECOND}*T:128:128"
H264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -sc_threshold 0"
SOURCES = {
    "b-frames.ts": f"{H264} -g 20 -bf 3 -b_strategy 0",
    "one-keyframe.mp4": f"{H264} -g 1000",
    "encoded.avi": "-c:v mjpeg",
}
WATCH = """async (url) => {
  const video = Object.assign(document.createElement("video"), { muted: true, src: url });
  const on = (name) => new Promise((resolve, reject) => {
    video.addEventListener(name, resolve, { once: true });
    video.onerror = () => reject(video.error.message);
  });
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  await on("loadeddata");
  const levels = [];
  for (const time of [7, 0, 3, video.duration - 0.5]) {
    const shown = new Promise((resolve) => video.requestVideoFrameCallback(resolve));
    video.currentTime = time;
    await Promise.all([on("seeked"), shown]);
    canvas.drawImage(video, 0, 0, 1, 1);
    levels.push([time, canvas.getImageData(0, 0, 1, 1).data[1]]);
  }
  await Promise.all([video.play(), on("ended")]);
  return [video.duration, levels];
}"""


@pytest.fixture(scope="module")
def cut(tmp_path_factory, model_cache):
    """The data folder, and each clip with the second of its source at which it begins."""
    scratch = tmp_path_factory.mktemp("site")
    folder = data_folder(scratch, model_cache)

    async def clip_of(store, name):
        earlier = store.clips.between("gate", 0, 1e11)
        async with clip_site(store) as site:
            site.show(ffmpeg(f"{BRIGHTENING} {SOURCES[name]}", scratch / name))
            site.happen(10)
            (clip,) = (clip for clip, _ in await site.settled() if clip not in earlier)
            return clip, clip.started_at - site.zero_at

    # Playwright has an event loop on this thread.
    with Store.open(folder) as store, ThreadPoolExecutor(1) as thread:
        store.events.save([UNCLIPPED])
        return folder, [*thread.map(asyncio.run, [clip_of(store, name) for name in SOURCES])]


@pytest.fixture(scope="module")
def data(cut):
    return cut[0]


def test_each_plays_to_its_end_and_shows_the_moment_that_is_sought(page, cut):
    for clip, first_s in cut[1]:
        duration_s, levels = page.evaluate(WATCH, f"/api/clips/{clip.id}")
        assert duration_s == pytest.approx(15 - first_s, abs=0.6)
        for time_s, level in levels:
            assert level * 219 / 255 / LEVELS_A_SECOND == pytest.approx(first_s + time_s, abs=0.4)


def test_the_pages_say_why_clips_do_not_come(page):
    (camera,) = page.api("GET", "/api/cameras")
    camera["clip_error"] = "The disk is nearly full."
    page.route("**/api/cameras", lambda route: route.fulfill(json=[camera]))
    page.goto("/#/camera?camera=spare")
    expect(page.get_by_role("main")).to_contain_text("Clips need attention. The disk is nearly")
    camera |= {"clip_error": None, "clips_allowed": False}
    expect(page.get_by_role("main")).not_to_contain_text("Clips need attention")
    page.goto(f"/#/review?visit={UNCLIPPED.id}")
    expect(page.get_by_role("dialog")).to_contain_text("Clips are off for the whole site.")
    page.unroute("**/api/cameras")
