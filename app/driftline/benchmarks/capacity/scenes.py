"""The clips that the benchmark's cameras play. Each is made once, and kept in a folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import av
import numpy as np

from driftline.benchmarks import truth
from driftline.benchmarks.rtsp_rig import encode_clip, sample_clip
from driftline.benchmarks.truth import FPS, Clip
from driftline.domain.frames import Picture
from driftline.media.pictures import CachedPicture
from driftline.media.video_picture import VideoPicture

_SAMPLE_S = 140
_SAMPLE_LEARNING_S = 92
_SENSOR_NOISE = 2.0
_FULL_HD_EVERY = 4


@dataclass(frozen=True, slots=True)
class Footage:
    """Cameras of one `kind` start from the models of the first."""

    name: str
    kind: str
    clip: Path
    pipeline: str = "traffic"


@dataclass(frozen=True, slots=True)
class Busy:
    """Labelled daytime footage in two parts: one to learn from, and one never trained on."""

    truth: Clip
    early: Footage
    late: Footage
    span: tuple[int, int]
    """The late part's first and last frames."""
    frames: dict[bytes, int]
    """Each frame's number by its fingerprint, since a reader may join a stream anywhere."""


def fingerprint(picture: Picture) -> bytes:
    assert isinstance(picture, CachedPicture)
    return picture.brightness()[::24, ::24].tobytes()


def busy(folder: Path) -> Busy:
    """The highway if `DRIFTLINE_FOOTAGE` is set, and else the sample camera."""
    folder.mkdir(parents=True, exist_ok=True)
    clip = truth.highway()
    source = Path(clip.source) if clip else sample_clip(folder, 0, _SAMPLE_S, FPS)
    spans = {"day-settled": (_SAMPLE_LEARNING_S, _SAMPLE_S)}
    clip = clip or truth.sample_clip("sample:day?seed=0", spans)
    first, last = clip.spans["day-settled"]
    early, late = (folder / f"{clip.name}-{part}.mp4" for part in ("early", "late"))
    first = _copy(source, late, first, last)
    _copy(source, early, 0, first - 1)
    with av.open(str(late)) as file:
        prints = {
            fingerprint(VideoPicture(f)): n for n, f in enumerate(file.decode(video=0), first)
        }
    learning, unseen = (Footage(path.stem, clip.name, path) for path in (early, late))
    return Busy(clip, learning, unseen, (first, last), prints)


def still(like: Footage, *, fixed_rate: bool) -> Footage:
    """The empty road with a sensor's noise, at the busy clip's bit rate or else at CRF 23."""
    name = "still-fixed-rate" if fixed_rate else "still-fixed-quality"
    path = like.clip.with_name(f"{like.kind}-{name}.mp4")
    if not path.exists():
        with av.open(str(like.clip)) as file:
            rate = {"b": str(file.bit_rate)} if fixed_rate else {"crf": "23"}
            some = [f.to_ndarray(format="rgb24") for f in islice(file.decode(video=0), 0, None, 10)]
        road = np.median(some, axis=0)
        noise = np.random.default_rng(0)
        grain = (noise.normal(0, _SENSOR_NOISE, (*road.shape[:2], 1)) for _ in range(30 * FPS))
        pictures = (np.clip(road + g, 0, 255).astype(np.uint8) for g in grain)
        encode_clip(path, pictures, (road.shape[1], road.shape[0]), FPS, rate)
    return Footage(name, like.kind, path)


def site(folder: Path, first: Footage, *, with_full_hd: bool) -> Iterator[Footage]:
    """Distinct scenes without end: the clips that there are, and then sample streets."""
    yield first
    campus = Path(clip.source).parents[1] / "campus/clip.mp4" if (clip := truth.highway()) else None
    if campus and campus.exists():
        yield Footage("campus", "campus", campus, "surveillance")
    for seed in count(1):
        if with_full_hd and seed % _FULL_HD_EVERY == 2:
            yield Footage(f"hd-{seed}", "sample", sample_clip(folder, seed, 16, 15, (1920, 1080)))
        else:
            yield Footage(f"street-{seed}", "sample", sample_clip(folder, seed, 40, FPS))


def _copy(source: Path, path: Path, first: int, last: int) -> int:
    """Without encoding again, so from the first keyframe at `first` or later. Returns that."""
    # Another run may be playing the file that is there.
    partial = path.with_suffix(f".{os.getpid()}.part")
    with av.open(str(source)) as given, av.open(str(partial), "w", format="mp4") as file:
        stream = file.add_stream_from_template(given.streams.video[0])
        start = None
        for index, packet in enumerate(islice(given.demux(video=0), last + 1)):
            if start is None and index >= first and packet.is_keyframe:
                start = index, packet.pts or 0
            if start and packet.size:
                packet.pts = packet.dts = (packet.pts or 0) - start[1]
                packet.stream = stream
                file.mux(packet)
    partial.replace(path)
    assert start is not None
    return start[0]
