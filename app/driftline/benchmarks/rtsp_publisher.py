"""Many streams from one thread, for a rig that must leave the cores to what is being measured.

An ffmpeg for each stream wakes a hundred times a second. This wakes once for each frame.
"""

import heapq
import random
import threading
import time
from collections.abc import Generator
from pathlib import Path
from typing import Self

import av

from driftline.benchmarks.rtsp_rig import RtspRig

_SPREAD_S = 2.0
"""Between keyframes. Real cameras are not in step, so each stream begins somewhere within it."""
_IDLE_S = 0.1
_SEND_LIMIT_S = 30


class RtspPublisher:
    """Plays clips that have no B-frames to a rig's server, in a loop and in real time."""

    def __init__(self, rig: RtspRig) -> None:
        self.cpu_s = 0.0
        """Its thread's."""
        self._rig = rig
        self._streams: list[Generator[float]] = []
        self._due: list[tuple[float, int]] = []
        """A heap of each stream's next time, with its place in `_streams`."""
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="rtsp-publisher", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        for stream in self._streams:
            stream.close()

    def publish(self, path: str, clip: Path) -> str:
        """Returns its address, which can be read at once."""
        url = self._rig.url(path)
        stream = _play(clip, url, random.Random(path).uniform(0, _SPREAD_S))
        first_s = next(stream)
        with self._lock:
            heapq.heappush(self._due, (first_s, len(self._streams)))
            self._streams.append(stream)
        return url

    def _run(self) -> None:
        while not self._stopping.is_set():
            with self._lock:
                while self._due and self._due[0][0] <= time.monotonic():
                    index = self._due[0][1]
                    heapq.heapreplace(self._due, (next(self._streams[index]), index))
                wait_s = self._due[0][0] - time.monotonic() if self._due else _IDLE_S
            self.cpu_s = time.thread_time()
            time.sleep(min(max(wait_s, 0), _IDLE_S))


def _play(clip: Path, url: str, delay_s: float) -> Generator[float]:
    """Yields the time at which each packet is due, and sends it when it is resumed."""
    options = {"rtsp_transport": "tcp"}
    with (
        av.open(str(clip)) as file,
        av.open(url, "w", format="rtsp", options=options, timeout=_SEND_LIMIT_S) as server,
    ):
        given = file.streams.video[0]
        sent = server.add_stream_from_template(given)
        server.start_encoding()
        began_s = time.monotonic() + delay_s
        played = 0
        while True:
            for packet in file.demux(given):
                if packet.size and packet.duration:
                    yield began_s + float(played * packet.time_base)
                    packet.pts = packet.dts = played
                    played += packet.duration
                    packet.stream = sent
                    server.mux_one(packet)
            file.seek(0)
