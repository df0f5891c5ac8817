"""Writes frames with their boxes to an H.264 MP4."""

import queue
import threading
import zlib
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.stream import VideoStream

from driftline.domain.arrays import Image
from driftline.domain.errors import StorageError
from driftline.domain.frames import Frame
from driftline.domain.pipeline import UNKNOWN
from driftline.domain.results import FoundObject, FrameResult, Status
from driftline.media.pictures import shown_size

_TICK = Fraction(1, 1000)
_QUEUE_FRAMES = 32
_MAX_SIDE = 1920
_COLOURS = ((0, 200, 255), (255, 190, 0), (90, 230, 120), (255, 120, 200), (190, 160, 255))
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class AnnotatedVideo:
    """Draws and encodes on its own thread. Give it frames in order, then `close` it.

    When it falls behind, `write` drops the frame and counts it, or waits if `wait` is set.
    A skipped frame shows the boxes of the last analysed one.
    """

    def __init__(self, path: Path, wait: bool = False) -> None:
        self.dropped = 0
        self._path = path
        self._wait = wait
        self._queue: queue.Queue[tuple[Frame, FrameResult] | None] = queue.Queue(_QUEUE_FRAMES)
        self._error: Exception | None = None
        try:
            self._file = path.open("wb")
        except OSError as error:
            raise self._failure(error) from None
        self._thread = threading.Thread(target=self._run, name="annotated-video", daemon=True)
        self._thread.start()

    def write(self, frame: Frame, result: FrameResult) -> None:
        try:
            self._queue.put((frame, result), block=self._wait)
        except queue.Full:
            self.dropped += 1

    def close(self) -> None:
        """Finish the file. Raises `StorageError` if it could not be written."""
        if self._thread.is_alive():
            self._queue.put(None)
            self._thread.join()
            if self._error:
                raise self._failure(self._error)

    def _failure(self, error: Exception) -> StorageError:
        reason = getattr(error, "strerror", None) or error
        return StorageError(
            f"Cannot write the video {self._path}: {reason}. Check the folder and the free space."
        )

    def _run(self) -> None:
        pairs = iter(self._queue.get, None)
        try:
            with self._file, av.open(self._file, "w", format="mp4") as container:
                encoder = _Encoder(container)
                for frame, result in pairs:
                    encoder.add(frame, result)
                encoder.finish()
        except Exception as error:  # Handed to the thread that closes the video.
            self._error = error
            for _ in pairs:
                self.dropped += 1


class _Encoder:
    def __init__(self, container: OutputContainer) -> None:
        self._container = container
        self._stream: VideoStream | None = None
        self._objects: tuple[FoundObject, ...] = ()
        self._start_s = 0.0
        self._pts = -1

    def add(self, frame: Frame, result: FrameResult) -> None:
        stream = self._stream = self._stream or self._start(frame)
        if result.status is not Status.SKIPPED:
            self._objects = result.objects
        width, height = stream.codec_context.width, stream.codec_context.height
        pixels = frame.picture.rgb((width, height)).copy()
        scale = (width / frame.picture.width, height / frame.picture.height)
        draw_objects(pixels, self._objects, scale)
        planes = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420), np.uint8)
        encoded = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        self._pts = max(self._pts + 1, round((frame.time_s - self._start_s) / _TICK))
        encoded.pts = self._pts
        encoded.time_base = _TICK
        self._container.mux(stream.encode(encoded))

    def finish(self) -> None:
        if self._stream:
            self._container.mux(self._stream.encode(None))

    def _start(self, frame: Frame) -> VideoStream:
        self._start_s = frame.time_s
        options = {"preset": "ultrafast", "crf": "23", "colorspace": "smpte170m"}
        stream = self._container.add_stream("libx264", options=options)
        assert isinstance(stream, VideoStream)
        codec = stream.codec_context
        size = shown_size(frame.picture, _MAX_SIDE)
        # 4:2:0, which every player takes, needs even sides.
        codec.width, codec.height = (max(side // 2 * 2, 2) for side in size)
        codec.pix_fmt = "yuv420p"
        codec.time_base = _TICK
        codec.thread_count = 1
        return stream


def draw_objects(
    pixels: Image, objects: tuple[FoundObject, ...], scale: tuple[float, float] = (1, 1)
) -> None:
    """Draw boxes and labels in place. `scale` takes the boxes to these pixels."""
    size = max(pixels.shape[1] / 1600, 0.4)
    for found in objects:
        x1, y1, x2, y2 = (round(v * k) for v, k in zip(found.box, scale * 2, strict=True))
        classes = (value.label for value in found.attributes.values() if value.label != UNKNOWN)
        name = " ".join(classes) or found.region or found.label
        colour = _COLOURS[zlib.adler32(name.encode()) % len(_COLOURS)]
        text = name if found.track is None else f"{name} {found.track}"
        (width, height), below = cv2.getTextSize(text, _FONT, size, 1)
        top = max(y1 - height - below - 2, 0)
        cv2.rectangle(pixels, (x1, y1), (x2, y2), colour, 2)
        cv2.rectangle(pixels, (x1 - 1, top), (x1 + width + 4, top + height + below + 2), colour, -1)
        cv2.putText(
            pixels, text, (x1 + 2, top + height + 1), _FONT, size, (0, 0, 0), 1, cv2.LINE_AA
        )
