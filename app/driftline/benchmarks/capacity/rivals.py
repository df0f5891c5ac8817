"""What Driftline is held against: bare decoding, and a plain loop around YOLO11n."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from av import VideoFrame

from driftline.adaptation.heads import Heads
from driftline.analytics.tracker import Tracker
from driftline.benchmarks.capacity.scenes import fingerprint
from driftline.camera.classify_stage import ClassifyRunner
from driftline.camera.inbox import InstallHeads
from driftline.camera.stage_results import DetectedFrame
from driftline.domain.detections import Detections
from driftline.domain.frames import Frame
from driftline.domain.pipeline import ClassifyStage
from driftline.inference.student import CONTINUE_SCORE, REPORT_SCORE, input_size
from driftline.inference.trunks.trunk import Trunk
from driftline.media.opening import open_container, video_stream
from driftline.media.sources import parse_source
from driftline.media.video_picture import Scalers, VideoPicture

Loop: TypeAlias = Callable[[VideoFrame], object]
CpuClock: TypeAlias = Callable[[], float]

_SETTLE_S = 3.0
_CANDIDATES = 100


def cpu_s_of(
    urls: Sequence[str], loops: Sequence[Loop], seconds: float, cpu_s: CpuClock = time.process_time
) -> tuple[float, int]:
    """The process's CPU time, and the frames done, with a thread for each stream."""
    stopping = threading.Event()
    counts = [0] * len(urls)

    def read(index: int) -> None:
        source = parse_source(urls[index])
        with open_container(source) as container:
            for frame in container.decode(video_stream(container, source)):
                if stopping.is_set():
                    return
                loops[index](frame)
                counts[index] += 1

    threads = [threading.Thread(target=read, args=(n,), daemon=True) for n in range(len(urls))]
    for thread in threads:
        thread.start()
    while any(t.is_alive() and not count for t, count in zip(threads, counts, strict=True)):
        time.sleep(0.1)
    time.sleep(_SETTLE_S)
    start_s = cpu_s()
    before = sum(counts)
    time.sleep(seconds)
    spent = cpu_s() - start_s, sum(counts) - before
    stopping.set()
    for thread in threads:
        thread.join()
    return spent


def decoding_s(
    urls: Sequence[str], seconds: float, cpu_s: CpuClock = time.process_time
) -> tuple[float, int]:
    return cpu_s_of(urls, [id] * len(urls), seconds, cpu_s)


class PeerLoop:
    """One camera: scale, YOLO11n, suppress, and then Driftline's own tracker and classifier.

    Random weights find nothing real. So their output is decoded for its cost, and what is tracked
    and classified is what Driftline `found` in the same frame, by its fingerprint.
    """

    def __init__(
        self,
        model: Path,
        stage: ClassifyStage,
        trunk: Trunk,
        heads: Heads,
        found: Mapping[bytes, Detections],
    ) -> None:
        from openvino import Layout, Type
        from openvino.preprocess import PrePostProcessor

        from driftline.inference.backends.open_vino import OpenVinoBackend

        backend = OpenVinoBackend()
        graph = backend.read(model)
        self._side = int(graph.input().shape[-1])
        steps = PrePostProcessor(graph)
        steps.input().tensor().set_element_type(Type.u8).set_layout(Layout("NHWC"))
        steps.input().model().set_layout(Layout("NCHW"))
        steps.input().preprocess().convert_element_type(Type.f32).scale(255.0)
        self._detect = backend.compile_graph(steps.build())
        self._trunk = trunk
        self._found = found
        self._scalers = Scalers()
        self._tracker = Tracker(REPORT_SCORE, CONTINUE_SCORE)
        self._runner = ClassifyRunner(stage, (), deque([InstallHeads("", heads, "")]), False)

    def __call__(self, decoded: VideoFrame) -> None:
        picture = VideoPicture(decoded, self._scalers)
        maps = self._detect(picture.rgb((self._side, self._side))[None])[0][0]
        scores = maps[4:].max(axis=0)
        best = np.argpartition(-scores, _CANDIDATES)[:_CANDIDATES]
        cv2.dnn.NMSBoxes(maps[:4, best].T.tolist(), scores[best].tolist(), 0.0, 0.7)

        frame = Frame(0, time.monotonic(), 0, picture)
        found = self._found.get(fingerprint(picture)) or Detections.empty()
        found = self._tracker.update(found, frame.time_s)
        width, height = input_size(picture.width, picture.height)
        shape = np.empty((height, width, 0), np.uint8)  # Only its size is read.
        live = tuple(self._tracker.live_ids)
        detected = DetectedFrame(frame, shape, shape, np.empty(0), found, "", live_tracks=live)
        part = self._runner.plan(detected, np.arange(len(found)))
        if len(part.cropped):
            features = self._trunk.features(self._runner.crops(detected, part), 0)
            self._runner.classify(detected, part, features)
