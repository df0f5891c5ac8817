"""Whether the installed libraries can read video, tried on a clip that is made for it."""

import tempfile
from pathlib import Path

import av
import numpy as np
from av.video.stream import VideoStream

from driftline.domain.errors import SourceError
from driftline.media.pictures import decode_jpeg
from driftline.media.probe import Probe, probe

_SIZE = (160, 120)
_COLOUR = (200, 120, 40)
_MOST_COLOUR_ERROR = 12
"""Levels. Compression costs a few, and a wrong range or order of channels far more."""
_FRAMES = 5


def read_trial_clip() -> Probe:
    """Reads it by the code that reads cameras. Raises whatever goes wrong on the way."""
    with tempfile.TemporaryDirectory(prefix="driftline-") as folder:
        path = Path(folder) / "trial.mp4"
        _write(path)
        found = probe(str(path))
    colour = decode_jpeg(found.snapshot).mean(axis=(0, 1))
    if (found.width, found.height) != _SIZE or abs(colour - _COLOUR).max() > _MOST_COLOUR_ERROR:
        raise SourceError("Its picture came out wrong.")
    return found


def _write(path: Path) -> None:
    pixels = np.full((_SIZE[1], _SIZE[0], 3), _COLOUR, np.uint8)
    codec = "libx264" if "libx264" in av.codecs_available else "mpeg4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=5)
        assert isinstance(stream, VideoStream)
        stream.codec_context.width, stream.codec_context.height = _SIZE
        for _ in range(_FRAMES):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode(None))
