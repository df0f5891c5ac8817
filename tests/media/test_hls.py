"""HLS: its variants, keys and redirects, over HTTP and self-signed HTTPS."""

import re

import pytest

from driftline.domain.errors import SourceError
from driftline.media.credentials import with_credentials
from driftline.media.probe import probe
from driftline.media.reader import ReaderState
from tests.support.certificates import certificate
from tests.support.clips import ffmpeg
from tests.support.http_camera import HttpCamera
from tests.support.logins import PASSWORD, USER, Guard
from tests.support.watching import Watch, read_all

SOUND = 'BANDWIDTH=9000000,CODECS="mp4a.40.2"'


def write_hls(base_clip, folder, options=""):
    return ffmpeg(f"-i {base_clip} -c copy -hls_time 1 {options}", folder / "a.m3u8")


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-hls_segment_type fmp4",
        "-hls_flags single_file",
        "-hls_flags single_file -hls_segment_type fmp4",
        "-hls_key_info_file {folder}/key.txt",
    ],
    ids=["ts", "fmp4", "ranges", "fmp4-ranges", "encrypted"],
)
@pytest.mark.parametrize("ranges", [True, False])
def test_every_part_comes_through_a_redirect_a_login_and_self_signed_tls(
    base_clip, tmp_path, options, ranges
):
    (tmp_path / "a.key").write_bytes(bytes(range(16)))
    (tmp_path / "key.txt").write_text(f"a.key\n{tmp_path}/a.key\n")
    write_hls(base_clip, tmp_path, options.format(folder=tmp_path))

    def serve(reply):
        if reply.path.startswith("/hls/"):
            reply.file(tmp_path / reply.path.removeprefix("/hls/"), ranges)
        else:
            reply.begin(status=302, Location="/hls/a.m3u8")

    with HttpCamera(Guard("SHA-256").before(serve), certificate(tmp_path, "own")) as camera:
        watch = read_all(with_credentials(camera.url("watch"), USER, PASSWORD))
    assert [frame.time_s for frame in watch.frames] == pytest.approx([n / 10 for n in range(20)])
    assert watch.message is None


@pytest.mark.parametrize(
    ("variants", "chosen"),
    [
        (["RESOLUTION=160x90", "RESOLUTION=1280x720", "RESOLUTION=3840x2160", SOUND], 1),
        (["RESOLUTION=7680x4320", "RESOLUTION=3840x2160", SOUND], 1),
        ([SOUND, "BANDWIDTH=100", 'CODECS="mp4a.40.2,avc1.64001f",BANDWIDTH=900'], 2),
    ],
)
def test_one_variant_of_a_master_playlist_is_fetched(base_clip, tmp_path, variants, chosen):
    write_hls(base_clip, tmp_path)
    lines = ["#EXTM3U", '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="a",URI="sound/a.m3u8"']
    for number, attributes in enumerate(variants):
        lines += [f'#EXT-X-STREAM-INF:{attributes},AUDIO="a"', "", f"{number}/a.m3u8"]
    (tmp_path / "master.m3u8").write_text("\r\n".join(lines))
    asked = []

    def serve(reply):
        asked.append(reply.path)
        reply.file(tmp_path / reply.path.rpartition("/")[2])

    with HttpCamera(serve) as camera:
        assert len(read_all(camera.url("master.m3u8")).frames) == 20
    assert asked == [
        "/master.m3u8",
        *(f"/{chosen}/{name}" for name in ("a.m3u8", "a0.ts", "a1.ts")),
    ]


def test_a_live_playlist_is_followed_past_a_missing_segment(base_clip, tmp_path):
    write_hls(base_clip, tmp_path)
    listed = []

    def serve(reply):
        if reply.path != "/live":
            reply.file(tmp_path / reply.path[1:])
            return
        listed.append(f"#EXTINF:0.2,\n{'gone' if len(listed) == 1 else 'a0'}.ts\n")
        reply.whole(("#EXTM3U\n#EXT-X-TARGETDURATION:1\n" + "".join(listed)).encode())

    with HttpCamera(serve) as camera, Watch(camera.url("live")) as watch:
        watch.until_frames(12)
    assert ReaderState.OFFLINE not in dict(watch.states)


def test_a_live_playlist_that_is_taken_away_gives_the_cause(base_clip, tmp_path):
    write_hls(base_clip, tmp_path)
    (live := tmp_path / "live").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na0.ts\n")
    with (
        HttpCamera(lambda reply: reply.file(tmp_path / reply.path[1:])) as camera,
        Watch(camera.url("live")) as watch,
    ):
        watch.until_frames(1)
        live.unlink()
        assert "no stream at that path" in watch.until_state(ReaderState.OFFLINE)


def test_a_recording_that_lacks_a_segment_says_so(base_clip, tmp_path):
    write_hls(base_clip, tmp_path)
    (tmp_path / "a0.ts").unlink()
    with HttpCamera(lambda reply: reply.file(tmp_path / reply.path[1:])) as camera:
        watch = read_all(camera.url("a.m3u8"))
    assert len(watch.frames) == 10
    assert "Part of the video is missing" in watch.message


def test_nothing_from_the_network_can_name_a_local_file(base_clip, tmp_path):
    local = write_hls(base_clip, tmp_path)
    text = local.read_text()
    bodies = {
        "/variant": f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{local.as_uri()}\n",
        "/segment": re.sub(r"a\d.ts", f"file:{base_clip}", text),
        "/wrapped": re.sub(r"a\d.ts", f"crypto+file:{base_clip}", text),
        "/list": f"ffconcat version 1.0\nfile '{base_clip.name}'\n",
    }

    def serve(reply):
        if reply.path in bodies:
            reply.whole(bodies[reply.path].encode())
        else:
            reply.begin(status=302, Location=base_clip.as_uri())

    with HttpCamera(serve) as camera, pytest.MonkeyPatch.context() as patch:
        patch.chdir(base_clip.parent)
        for path in (*bodies, "/redirect"):
            with pytest.raises(SourceError):
                probe(camera.url(path[1:]))
