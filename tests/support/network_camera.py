"""A whole simulated camera in a `Namespace`: it answers WS-Discovery, ONVIF and RTSP.

with network_camera(namespace, tmp_path, main=large_clip, sub=small_clip):
    ...  # "Front door" is at HOST, and admits USER with PASSWORD.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import uuid
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import av

from tests.support.logins import PASSWORD, USER
from tests.support.onvif_camera import OnvifCamera
from tests.support.onvif_replies import Profile, probe_match
from tests.support.rtsp import RtspServer

HOST = "10.99.0.1"
"""The namespace's own address."""
ONVIF_PORT = 8000
_GROUP = "239.255.255.250"
_DISCOVERY_PORT = 3702


@contextmanager
def network_camera(namespace, folder, main, sub, name="Front door", channels=1):
    """Plays two H.264 files in a loop. Gives their addresses, as `{"main": ..., "sub": ...}`.

    With more `channels` it is a recorder, whose others have the same picture.
    """
    python = namespace.wrap("python", Path(sys.executable).parent)
    # Its programs start inside the namespace, so they must not enter it again.
    path = [part for part in os.environ["PATH"].split(":") if part != str(namespace.bin)]
    with subprocess.Popen(
        [python, "-m", __name__, folder, main, sub, name, str(channels)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PATH": ":".join(path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        yield json.loads(process.stdout.readline())


def _answer_probes(link, camera):
    own_id = uuid.uuid4().urn
    while True:
        probe, sender = link.recvfrom(65535)
        message = ElementTree.fromstring(probe)
        wanted = message.findtext(".//{*}Probe/{*}Types", "")
        if wanted.partition(":")[2] in ("NetworkVideoTransmitter", "Device"):
            asked = message.findtext(".//{*}MessageID")
            link.sendto(probe_match(asked, own_id, camera.scopes, camera.url), sender)


def _size(clip):
    with av.open(clip) as container:
        video = container.streams.video[0]
        return video.width, video.height


def _run(folder, main, sub, name, channels):
    rtsp = RtspServer(folder, login=(USER, PASSWORD), settings={"rtspAddress": ":554"})
    rtsp.port = 554
    clips = {"main": main, "sub": sub}
    addresses = {stream: f"rtsp://{HOST}:{rtsp.port}/{stream}" for stream in clips}
    profiles = [
        Profile(f"{stream} {n}", addresses[stream] + f"?channel={n}" * (n > 1), size, sensor=str(n))
        for n in range(1, int(channels) + 1)
        for stream, size in zip(clips, map(_size, clips.values()), strict=True)
    ]
    with (
        rtsp,
        OnvifCamera(profiles, name, at=(HOST, ONVIF_PORT)) as camera,
        socket.socket(type=socket.SOCK_DGRAM) as link,
    ):
        for stream, clip in clips.items():
            rtsp.publish(clip, stream)
        link.bind((_GROUP, _DISCOVERY_PORT))
        membership = socket.inet_aton(_GROUP) + socket.inet_aton(HOST)
        link.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
        threading.Thread(target=_answer_probes, args=(link, camera), daemon=True).start()
        print(json.dumps(addresses), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    _run(*sys.argv[1:])
