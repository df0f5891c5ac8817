"""RTSP cameras on loopback: MediaMTX serves clips that ffmpeg publishes without encoding again.

with RtspRig() as rig:
    url = rig.publish("gate", sample_clip(cache_dir, seed=1))
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import av

from driftline.domain.arrays import Image
from driftline.domain.errors import ConfigError
from driftline.media.sample.scene import SampleScene

_LIMIT_S = 120
_OTHER_SERVERS = ("api", "metrics", "pprof", "playback", "rtmp", "hls", "webrtc", "srt")


def sample_clip(
    folder: Path,
    seed: int = 0,
    seconds: float = 60,
    fps: int = 10,
    size: tuple[int, int] = SampleScene.size,
) -> Path:
    """The sample scene by day. It is encoded once, and kept in `folder`."""
    path = folder / f"sample-day-{seed}-{size[0]}x{size[1]}-{fps}fps-{seconds:g}s.mp4"
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    scene = SampleScene(seed, "day")
    pictures = (scene.render(index / fps).rgb for index in range(round(seconds * fps)))
    encode_clip(path, pictures, size, fps, {"crf": "25"})
    return path


def encode_clip(
    path: Path, pictures: Iterable[Image], size: tuple[int, int], fps: int, rate: dict[str, str]
) -> None:
    """H.264 as a camera sends it: no B-frames, a keyframe every 2 s. `rate` is x264's setting."""
    partial = path.with_suffix(f".{os.getpid()}.part")
    settings = {"preset": "veryfast", "bf": "0", "g": str(2 * fps), **rate}
    try:
        with av.open(str(partial), "w", format="mp4") as file:
            stream = file.add_stream("libx264", rate=fps, options=settings)
            assert isinstance(stream, av.VideoStream)
            codec = stream.codec_context
            codec.width, codec.height = size
            codec.pix_fmt = "yuv420p"
            for picture in pictures:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            file.mux(stream.encode())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class RtspRig:
    """One server with any number of streams. Raises `ConfigError` if a program is missing."""

    def __init__(self) -> None:
        self._mediamtx = _program("mediamtx")
        self._ffmpeg = _program("ffmpeg")
        self._port = free_port()
        self._scratch = TemporaryDirectory(prefix="driftline-rtsp-")
        self._log = Path(self._scratch.name) / "mediamtx.log"
        self._server: subprocess.Popen[bytes] | None = None
        self._publishers: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._scratch.cleanup()

    @property
    def server_pid(self) -> int:
        assert self._server is not None
        return self._server.pid

    def url(self, path: str) -> str:
        return f"rtsp://127.0.0.1:{self._port}/{path}"

    def start(self) -> None:
        settings = {
            **dict.fromkeys(_OTHER_SERVERS, False),
            "rtspAddress": f"127.0.0.1:{self._port}",
            "rtspTransports": ["tcp"],
            # Or it would hang up on a stalled publisher, and the reader would see a cut instead.
            "readTimeout": "1h",
            "paths": {"all_others": {}},
        }
        config = self._log.with_suffix(".yml")
        config.write_text(json.dumps(settings))
        # With more than one thread, Go spins in search of work after every packet.
        env = {**os.environ, "GOMAXPROCS": "1"}
        with self._log.open("w") as log:
            self._server = subprocess.Popen(
                [self._mediamtx, config], stdout=log, stderr=log, cwd=self._scratch.name, env=env
            )
        self._wait_for("[RTSP]", 1, self._server)

    def stop(self) -> None:
        """The server goes first, so that its port is refused, as when a camera loses power."""
        if self._server:
            self._server.kill()
            self._server.wait()
            self._server = None
        for path in list(self._publishers):
            self.cut(path)

    def publish(self, path: str, clip: Path) -> str:
        """Play a clip in a loop, in real time. Returns its address once it can be read."""
        announcement = f"is publishing to path '{path}'"
        count = self._log.read_text().count(announcement)
        command = [self._ffmpeg, "-nostdin", "-v", "fatal", "-re", "-stream_loop", "-1"]
        command += ["-i", str(clip), "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp"]
        self._publishers[path] = subprocess.Popen([*command, self.url(path)])
        self._wait_for(announcement, count + 1, self._publishers[path])
        return self.url(path)

    def cut(self, path: str) -> None:
        """End a stream. Its readers are hung up on, and the path is then not found."""
        publisher = self._publishers.pop(path)
        publisher.kill()
        publisher.wait()

    def stall(self, path: str) -> None:
        """Readers stay connected and get nothing, until the stream is cut."""
        self._publishers[path].send_signal(signal.SIGSTOP)

    def _wait_for(self, text: str, count: int, process: subprocess.Popen[bytes]) -> None:
        give_up_s = time.monotonic() + _LIMIT_S
        while (log := self._log.read_text()).count(text) < count:
            if process.poll() is not None or time.monotonic() > give_up_s:
                raise ConfigError(
                    f"The RTSP rig did not start. Check MediaMTX and ffmpeg. Its log:\n{log[-800:]}"
                )
            time.sleep(0.05)


def _program(name: str) -> str:
    if found := shutil.which(name) or shutil.which(name, path=Path(".tools/bin").absolute()):
        return found
    raise ConfigError(f"This benchmark needs {name}. Install it, so that it is on PATH.")
