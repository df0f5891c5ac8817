"""A real RTSP camera on loopback: MediaMTX, fed by ffmpeg in real time."""

import base64
import hashlib
import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

_TOOLS = Path(__file__).resolve().parents[2] / ".tools" / "bin"
_LIMIT_S = 60


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _free_udp_pair():
    """RTP takes an even port, and RTCP the next."""
    while True:
        port = free_port() & ~1
        with (
            socket.socket(type=socket.SOCK_DGRAM) as rtp,
            socket.socket(type=socket.SOCK_DGRAM) as rtcp,
        ):
            try:
                rtp.bind(("127.0.0.1", port))
                rtcp.bind(("127.0.0.1", port + 1))
            except OSError:
                continue
            return port


class RtspServer:
    """Use as a context manager. `login` is the (user, password) that readers must give.

    with RtspServer(tmp_path) as server:
        url = server.publish(clip)
        server.kill_stream()
        server.publish(clip)
    """

    def __init__(self, folder, transport="tcp", login=None, settings=None):
        self.port = free_port()
        self._folder = Path(folder)
        self._transport = transport
        self._login = login
        self._more_settings = settings or {}
        self._log = self._folder / f"mediamtx-{self.port}.log"
        self._server = None
        self._publishers = {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def url(self, path="cam"):
        return f"rtsp://127.0.0.1:{self.port}/{path}"

    def start(self):
        program = shutil.which("mediamtx") or shutil.which("mediamtx", path=_TOOLS)
        assert program, f"These tests need MediaMTX, on PATH or in {_TOOLS}."
        config = self._folder / f"mediamtx-{self.port}.yml"
        config.write_text(json.dumps(self._settings()))
        with self._log.open("w") as log:
            self._server = subprocess.Popen(
                [program, config], stdout=log, stderr=log, cwd=self._folder
            )
        self._wait_for_log("[RTSP]", 1, self._server)

    def stop(self):
        for path in list(self._publishers):
            self.kill_stream(path)
        if self._server:
            self._server.kill()
            self._server.wait()

    def publish(self, clip, path="cam", loop=True):
        """Play a file to `path`, without encoding it again. Returns the URL once it is up."""
        announcement = f"is publishing to path '{path}'"
        count = self._log.read_text().count(announcement)
        command = ["ffmpeg", "-nostdin", "-v", "error", "-re", "-stream_loop", str(-int(loop))]
        command += ["-i", clip, "-c", "copy", "-f", "rtsp", "-rtsp_transport", self._transport]
        self._publishers[path] = subprocess.Popen([*command, self.url(path)])
        self._wait_for_log(announcement, count + 1, self._publishers[path])
        return self.url(path)

    def logged(self, text):
        return self._log.read_text().count(text)

    def kill_stream(self, path="cam"):
        publisher = self._publishers.pop(path)
        publisher.kill()
        publisher.wait()

    def _settings(self):
        reader = {"user": "any"}
        if self._login:
            # Its configuration takes only a few characters in a plain password.
            digest = base64.b64encode(hashlib.sha256(self._login[1].encode()).digest()).decode()
            reader = {"user": self._login[0], "pass": f"sha256:{digest}"}
        rtp = _free_udp_pair()
        return {
            **dict.fromkeys(
                ("api", "metrics", "pprof", "playback", "rtmp", "hls", "webrtc", "srt"), False
            ),
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": [self._transport],
            "rtpAddress": f"127.0.0.1:{rtp}",
            "rtcpAddress": f"127.0.0.1:{rtp + 1}",
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {**reader, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
            **self._more_settings,
        }

    def _wait_for_log(self, text, count, process):
        give_up = time.monotonic() + _LIMIT_S
        while self._log.read_text().count(text) < count:
            if process.poll() is not None or time.monotonic() > give_up:
                self.stop()
                raise AssertionError(f"MediaMTX never logged {text!r}:\n{self._log.read_text()}")
            time.sleep(0.02)
