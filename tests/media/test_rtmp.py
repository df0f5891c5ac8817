import subprocess

from tests.support.rtsp import free_port
from tests.support.watching import Watch


def test_an_rtmp_stream_is_read(base_clip):
    url = f"rtmp://127.0.0.1:{free_port()}/live/cam"
    command = ["ffmpeg", "-nostdin", "-v", "quiet", "-re", "-stream_loop", "-1", "-i", base_clip]
    with subprocess.Popen([*command, "-c", "copy", "-f", "flv", "-listen", "1", url]) as server:
        try:
            with Watch(url, retry_s=(0.05, 0.2)) as watch:
                watch.until_frames(5)
        finally:
            server.kill()
    assert watch.frames[4].picture.rgb().shape == (240, 320, 3)
