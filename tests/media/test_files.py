"""Recordings, and the ways in which they are odd or broken."""

import time
from itertools import pairwise

import av
import numpy as np
import pytest

from driftline.domain.errors import SourceError
from driftline.media.pictures import encode_jpeg
from driftline.media.reader import ReaderState
from driftline.media.source_check import check_source
from tests.support.clips import ffmpeg, pattern_clip
from tests.support.watching import Watch, read_all

TS_PACKET = 188
ORANGE = (200, 100, 40)


def times(watch):
    return [frame.time_s for frame in watch.frames]


def tenths(count):
    return pytest.approx([n / 10 for n in range(count)])


def test_a_file_gives_every_frame_and_marks_those_that_are_due(base_clip):
    watch = read_all(base_clip, fps=5)
    assert [frame.index for frame in watch.frames] == list(range(20))
    assert [frame.due for frame in watch.frames] == [True, False] * 10
    assert times(watch) == tenths(20)
    assert not any(frame.damaged for frame in watch.frames)
    assert sum(frame.decode_ns for frame in watch.frames) > 0
    assert (watch.reader.total_frames, watch.reader.measured_fps) == (20, pytest.approx(10))
    assert watch.states == [(state, None) for state in ("connecting", "streaming", "ended")]


def test_a_paced_frame_arrives_when_it_was_due_and_never_early(base_clip):
    seen_ns = []

    def hold_up(frame):
        seen_ns.append(time.monotonic_ns())
        time.sleep(0.25 if frame.index == 1 else 0)

    with Watch(base_clip, realtime=True, each=hold_up) as watch:
        watch.until_frames(7)
    arrived_ns = [frame.arrived_ns for frame in watch.frames[:6]]
    assert [(at - arrived_ns[0]) / 1e9 for at in arrived_ns] == tenths(6)
    assert all(seen >= due for seen, due in zip(seen_ns, arrived_ns, strict=False))


def test_a_looped_file_runs_on_without_a_seam(base_clip):
    with Watch(base_clip, loop=True) as watch:
        watch.until_frames(50)
    assert times(watch)[:50] == tenths(50)
    assert watch.state is ReaderState.STREAMING


def test_time_runs_on_when_timestamps_step_back(base_clip, tmp_path):
    (twice := tmp_path / "twice.ts").write_bytes(base_clip.read_bytes() * 2)
    assert times(read_all(twice)) == tenths(40)


def test_a_raw_stream_without_timestamps_keeps_its_rate(base_clip, tmp_path):
    assert times(read_all(ffmpeg(f"-i {base_clip} -c copy", tmp_path / "a.h264"))) == tenths(20)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", ""),
        ("a.avi", ""),
        ("a.asf", ""),
        ("a.avi", "-c:v mpeg4 -bf 2"),
        ("a.asf", "-c:v mpeg4 -bf 2"),
        ("a.avi", "-c:v mpeg2video -bf 2"),
        ("a.mpg", "-c:v mpeg2video -bf 2"),
    ],
)
def test_b_frames_keep_their_time_in_any_container(tmp_path, name, options):
    watch = read_all(pattern_clip(tmp_path / name, fps=25, options=options))
    assert times(watch) == pytest.approx([n / 25 for n in range(50)])
    assert (sum(frame.due for frame in watch.frames), watch.message) == (10, None)


def test_b_frames_keep_their_time_in_a_copy_of_a_raw_stream(base_clip, tmp_path):
    raw = ffmpeg(f"-i {base_clip} -c copy", tmp_path / "a.h264")
    copy = ffmpeg(f"-r 10 -i {raw} -c copy -use_editlist 0", tmp_path / "a.mp4")
    assert times(read_all(copy)) == tenths(20)


def with_gap(path, options=""):
    gap = r"-vf setpts=PTS+gte(N\,10)*300/TB -vsync passthrough"
    return pattern_clip(path, options=f"{gap} {options}")


@pytest.mark.parametrize(("name", "options"), [("a.mp4", ""), ("a.mkv", ""), ("a.avi", "-bf 0")])
def test_a_gap_in_a_recording_is_kept(tmp_path, name, options):
    watch = read_all(with_gap(tmp_path / name, options), fps=2)
    assert times(watch) == pytest.approx([n / 10 + 300 * (n >= 10) for n in range(20)])
    assert [frame.due for frame in watch.frames] == [n % 5 == 0 for n in range(20)]
    assert watch.message is None


def test_a_paced_recording_does_not_sit_out_its_gap(tmp_path):
    watch = read_all(with_gap(tmp_path / "a.mp4"), realtime=True)
    before, after = watch.frames[9:11]
    assert after.time_s - before.time_s == pytest.approx(300.1)
    assert (after.arrived_ns - before.arrived_ns) / 1e9 == pytest.approx(0.1)


def test_a_jump_that_may_be_a_reset_clock_is_closed_up_with_a_warning(tmp_path):
    watch = read_all(with_gap(tmp_path / "a.ts"))
    assert times(watch) == tenths(20)
    assert "jump by 300 s after 10 frames" in watch.message


@pytest.mark.parametrize("name", ["a.mp4", "a.mov"])
@pytest.mark.parametrize("cut", [b"mdat", b"moov", b"stsd", b"stsz"])
def test_an_mp4_cut_off_before_the_end_of_its_index_is_called_unfinished(
    base_clip, tmp_path, name, cut
):
    path = ffmpeg(f"-i {base_clip} -c copy", tmp_path / name)
    data = path.read_bytes()
    path.write_bytes(data[: data.rindex(cut) + 6])
    with pytest.raises(SourceError, match="is an unfinished MP4"):
        check_source(str(path))


def test_a_variable_frame_rate_is_followed(tmp_path):
    options = r"-vf select=lt(n\,5)+not(mod(n\,5)) -vsync vfr -bf 0"
    watch = read_all(pattern_clip(tmp_path / "vfr.mp4", options=options))
    assert times(watch) == pytest.approx([0, 0.1, 0.2, 0.3, 0.4, 0.5, 1.0, 1.5])
    assert watch.reader.measured_fps == pytest.approx(7 / 1.5)
    assert watch.message is None


def test_h265_joined_between_keyframes_starts_at_the_next_and_counts_the_loss(tmp_path):
    options = (
        "-c:v libx265 -preset ultrafast -x265-params keyint=10:bframes=0:scenecut=0:pools=none"
    )
    whole = pattern_clip(tmp_path / "whole.ts", "160x120", options=options)
    watch = read_all(ffmpeg(f"-i {whole} -ss 0.35 -c copy -copyinkf", tmp_path / "joined.ts"))
    assert (len(watch.frames), watch.reader.lost_frames) == (10, 6)
    assert not any(frame.damaged for frame in watch.frames)


@pytest.mark.parametrize("first_lost", [7, 23, 49])
def test_frames_are_damaged_from_a_lost_packet_until_a_clean_keyframe(
    base_clip, tmp_path, first_lost
):
    data = base_clip.read_bytes()
    packets = [data[at : at + TS_PACKET] for at in range(0, len(data), TS_PACKET)]
    lossy = b"".join(packet for n, packet in enumerate(packets) if n % 50 != first_lost)
    (path := tmp_path / "lossy.ts").write_bytes(lossy + data + data)
    clean = {frame.picture.rgb().tobytes() for frame in read_all(base_clip).frames}
    frames = read_all(path).frames
    smeared = [frame for frame in frames if frame.picture.rgb().tobytes() not in clean]
    assert smeared
    assert all(frame.damaged for frame in smeared)
    assert not any(frame.damaged for frame in frames[-10:])


def test_frames_follow_a_change_of_size(base_clip, tmp_path):
    small = pattern_clip(tmp_path / "small.ts", "160x120")
    (path := tmp_path / "both.ts").write_bytes(base_clip.read_bytes() + small.read_bytes())
    pictures = [frame.picture for frame in read_all(path).frames]
    assert [(p.width, p.height) for p in pictures] == [(320, 240)] * 20 + [(160, 120)] * 20
    assert {p.rgb((80, 60)).shape for p in pictures} == {(60, 80, 3)}
    assert pictures[-1].rgb().shape == (120, 160, 3)


def test_colours_survive_a_change_of_chroma_layout(tmp_path):
    colour = "-f lavfi -i color=0xc86428:s=64x48:r=5:d=0.4"
    parts = [ffmpeg(f"{colour} -pix_fmt yuvj{n}p", tmp_path / f"{n}.mjpeg") for n in (422, 420)]
    (path := tmp_path / "both.mjpeg").write_bytes(b"".join(part.read_bytes() for part in parts))
    colours = [frame.picture.rgb((32, 24))[12, 16] for frame in read_all(path).frames]
    assert np.array(colours) == pytest.approx(np.array([ORANGE] * 4), abs=4)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_rotated_file_is_upright(base_clip, tmp_path, degrees):
    path = tmp_path / "turned.mp4"
    with av.open(str(base_clip)) as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(degrees)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                target.mux(packet)
    played = read_all(ffmpeg(f"-i {path} -frames:v 1", tmp_path / "played.png")).frames[0].picture
    picture = read_all(path).frames[0].picture
    assert (picture.width, picture.height) == ((320, 240) if degrees == 180 else (240, 320))
    for size in (None, (60, 100)):
        assert np.abs(picture.rgb(size).astype(int) - played.rgb(size)).mean() < 8


@pytest.mark.parametrize(
    ("size", "options", "expected"),
    [
        ((321, 241), "-pix_fmt yuv444p", ORANGE),
        ((321, 241), "-vf format=yuv444p -c:v ffv1 -pix_fmt yuv420p", ORANGE),
        ((64, 48), "-c:v ffv1 -pix_fmt gray", (123, 123, 123)),
        ((64, 48), "-pix_fmt yuv420p10le", ORANGE),
        ((64, 48), "-vf scale=out_range=pc -color_range pc -c:v ffv1 -pix_fmt yuv420p", ORANGE),
        ((64, 48), "-vf scale=out_color_matrix=bt709 -colorspace bt709 -pix_fmt yuv420p", ORANGE),
        ((3840, 2160), "-pix_fmt yuv420p -preset ultrafast", ORANGE),
    ],
    ids=["odd-444", "odd-420", "grey", "10-bit", "full-range", "bt709", "4k"],
)
def test_unusual_pictures_have_the_right_size_and_colour(tmp_path, size, options, expected):
    colour = f"-f lavfi -i color=0xc86428:s={size[0]}x{size[1]},format=rgb24 -frames:v 1"
    picture = read_all(ffmpeg(f"{colour} {options}", tmp_path / "a.mkv")).frames[0].picture
    assert (picture.width, picture.height) == size
    for pixels in (picture.rgb(), picture.rgb((33, 21))):
        assert pixels[[0, -1], [0, -1]].astype(int) == pytest.approx(
            np.array([expected] * 2), abs=4
        )


def test_a_picture_above_8k_is_refused(tmp_path):
    path = ffmpeg("-f lavfi -i color=s=8400x64 -frames:v 1 -c:v mjpeg", tmp_path / "wide.mkv")
    with pytest.raises(SourceError, match="8400×64, which is above 8K"):
        check_source(str(path))


def test_the_video_is_found_behind_sound_that_outlasts_it(base_clip, tmp_path):
    both = f"-f lavfi -i sine=d=4 -i {base_clip} -map 0 -map 1 -c:v copy -c:a mp2"
    watch = read_all(ffmpeg(both, tmp_path / "both.mkv"))
    assert (len(watch.frames), watch.message) == (20, None)


def test_a_file_that_is_no_video_gets_a_clear_error(tmp_path):
    (tmp_path / "empty.mp4").touch()
    for name in ("notes.txt", "notes.mp4"):
        (tmp_path / name).write_text("These are not the frames you are looking for.\n" * 200)
    ffmpeg("-f lavfi -i sine=d=0.2", tmp_path / "sound.wav")
    causes = {
        "empty.mp4": "is empty",
        "notes.txt": "is not a video",
        "notes.mp4": "is not a video",
        "sound.wav": "holds no video",
        "missing.mp4": "no file or folder",
    }
    for name, cause in causes.items():
        with pytest.raises(SourceError, match=cause):
            check_source(str(tmp_path / name))
        assert cause in read_all(tmp_path / name).message


@pytest.mark.parametrize(("name", "options"), [("a.mp4", "-movflags faststart"), ("a.mkv", "")])
def test_a_truncated_file_gives_what_it_has_and_a_warning(base_clip, tmp_path, name, options):
    path = ffmpeg(f"-i {base_clip} -c copy {options}", tmp_path / name)
    assert read_all(path).message is None
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    watch = read_all(path)
    assert 0 < len(watch.frames) < 20
    assert "is truncated" in watch.message


def test_a_file_name_is_never_read_as_a_protocol_or_a_pattern(base_clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "concat:12:30 %d é.ts").write_bytes(base_clip.read_bytes())
    assert len(read_all("concat:12:30 %d é.ts").frames) == 20
    (tmp_path / "100%d.jpg").write_bytes(encode_jpeg(np.zeros((24, 32, 3), np.uint8)))
    assert len(read_all("100%d.jpg").frames) == 1


def test_a_folder_gives_each_image_in_natural_order_and_reports_a_broken_one(tmp_path):
    for name in ("10.jpg", "2.JPG", "1.jpeg"):
        (tmp_path / name).write_bytes(encode_jpeg(np.zeros((24, 32, 3), np.uint8)))
    (tmp_path / "3.jpg").write_text("broken")
    (tmp_path / "notes.txt").write_text("not an image")
    watch = read_all(tmp_path, fps=2)
    assert [(frame.name, frame.time_s, frame.due) for frame in watch.frames] == [
        ("1.jpeg", 0.0, True),
        ("2.JPG", 0.5, True),
        ("10.jpg", 1.0, True),
    ]
    assert "3.jpg" in watch.message


@pytest.mark.parametrize(("colour", "fault"), [("black", "black"), ("0x806050", "covered")])
def test_a_blank_picture_is_flagged_and_never_learned_from(tmp_path, colour, fault):
    blank = f"-f lavfi -i color={colour}:s=640x360:r=5:d=0.6,noise=alls=6:allf=t -preset ultrafast"
    frames = read_all(ffmpeg(blank, tmp_path / "blank.mp4")).frames
    assert [(frame.fault, frame.damaged) for frame in frames] == [(fault, True)] * 3


def test_a_frozen_picture_is_flagged_until_it_moves_again(tmp_path):
    options = "-vf loop=loop=35:size=1:start=2,setpts=N/TB -qp 0"
    frames = read_all(pattern_clip(tmp_path / "a.mkv", "160x120", 1, 5, options)).frames
    changes = [(b.fault, b.damaged) for a, b in pairwise(frames) if a.fault != b.fault]
    assert changes == [("frozen", True), (None, False)]


def test_tags_that_are_not_utf8_do_not_keep_a_file_from_opening(tmp_path):
    clip = pattern_clip(tmp_path / "tagged.mkv", options="-metadata title=caf# -write_crc32 0")
    clip.write_bytes(clip.read_bytes().replace(b"caf#", b"caf\xe9"))
    assert len(read_all(clip).frames) == 20
