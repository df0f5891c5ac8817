"""What the engine makes of the faults that `tests/media` shows the reader to pass on."""

import numpy as np

from driftline.analytics.event_detector import EventDetector
from driftline.domain.boxes import iou
from driftline.domain.history import MarkKind
from driftline.domain.layout import Layout, Zone
from driftline.domain.results import FoundObject, FrameResult, Status
from driftline.media.sample.scene import SampleScene
from tests.support.clips import ffmpeg, write_clip
from tests.support.engines import NAME, analyse, camera

TS_PACKET = 188


async def test_frames_after_lost_packets_are_neither_learned_from_nor_drift(learned_dir, tmp_path):
    night = write_clip(tmp_path / "night.mp4", SampleScene(condition="night"), seconds=12)
    data = ffmpeg(f"-i {night.path} -c copy", tmp_path / "whole.ts").read_bytes()
    packets = [data[at : at + TS_PACKET] for at in range(0, len(data), TS_PACKET)]
    lossy = tmp_path / "lossy.ts"
    lossy.write_bytes(b"".join(packet for n, packet in enumerate(packets) if n % 50 != 20))
    learned = set(learned_dir.glob("blobs/*/**/*.npz"))
    run = await analyse(learned_dir, camera(lossy))
    assert len(run.results[NAME]) >= 50
    assert not run.marks(NAME, *set(MarkKind) - {MarkKind.HEALTH})
    assert set(learned_dir.glob("blobs/*/**/*.npz")) <= learned


async def test_boxes_follow_a_change_of_size(learned_dir, tmp_path):
    clip = write_clip(tmp_path / "day.mp4", seconds=12)
    halves = [
        ffmpeg(f"-i {clip.path} {options} -c:v libx264 -preset ultrafast", tmp_path / f"{n}.ts")
        for n, options in enumerate(("-t 6", "-ss 6 -s 1280x720"))
    ]
    (both := tmp_path / "both.ts").write_bytes(b"".join(half.read_bytes() for half in halves))
    results = (await analyse(learned_dir, camera(both), policy="frozen")).results[NAME]
    assert [result.width for result in results] == [640] * 30 + [1280] * 30
    found = [
        iou(2 * truth.boxes, np.reshape([each.box for each in result.objects], (-1, 4)))
        for truth, result in zip(clip.truth[40:], results[40:], strict=True)
    ]
    assert np.concatenate([each.max(axis=1, initial=0) > 0.5 for each in found]).mean() > 0.6


def test_zones_follow_a_change_of_size():
    right = Zone("right", ((0.5, 0), (1, 0), (1, 1), (0.5, 1)))
    scene, entries = EventDetector(NAME, Layout(zones=(right,)), {}, 0), []
    # The same pixels are left of the zone at the first size, and in it at the second.
    for index, size in enumerate([(320, 240)] * 10 + [(160, 120)] * 10):
        car = FoundObject((100, 50, 140, 90), "vehicle", 0.9, size[0])
        result = FrameResult(NAME, index, index / 5, Status.ON_TIME, 1.0, *size, {}, (car,))
        if news := scene.see(result, index / 5, index / 5):
            entries += [size for event in news.events if event.place == "right"]
    assert entries == [(160, 120)]
