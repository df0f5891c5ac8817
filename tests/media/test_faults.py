"""Black, covered and frozen pictures as they come out of an encoder, with a camera's clock."""

import subprocess

import av
import cv2
import numpy as np
import pytest

from driftline.media.sample.scene import SampleScene
from tests.support.watching import read_all

WIDTH, HEIGHT = 480, 272
CORNERS = ["top left", "top right", "bottom left", "bottom right"]


def grey_view(condition):
    rgb = cv2.resize(SampleScene(condition=condition).render(3).rgb, (WIDTH, HEIGHT))
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def flat(level):
    return np.full((HEIGHT, WIDTH), level, np.uint8)


def draw_clock(plane, second, corner, text_px, boxed):
    text = f"26-12 09:{(50 + second) // 60:02}:{(50 + second) % 60:02}"
    font = cv2.FONT_HERSHEY_SIMPLEX, text_px / 22
    (width, height), _ = cv2.getTextSize(text, *font, 2)
    x = 8 if "left" in corner else WIDTH - width - 8
    y = 8 + height if "top" in corner else HEIGHT - 8
    if boxed:
        cv2.rectangle(plane, (x - 3, y + 3), (x + width + 3, y - height - 3), 90, -1)
    cv2.putText(plane, text, (x, y), *font, 235, 2)


@pytest.fixture
def faults(tmp_path):
    """Each frame's fault, for a view whose noise is new in the seconds in which it `is_live`."""

    def play(
        view,
        seconds,
        corner=None,
        text_px=16,
        boxed=False,
        noise=2,
        is_live=lambda _: False,
        fps=2,
        analysed=2,
        **encoding,
    ):
        grain = np.random.default_rng(0).normal(0, noise, (4 * HEIGHT, WIDTH))
        planes, top = np.full((HEIGHT * 3 // 2, WIDTH), 128, np.uint8), 0
        options = {"preset": "veryfast", "threads": 1, **encoding}
        with av.open(str(path := tmp_path / "clip.mkv"), "w") as file:
            stream = file.add_stream(
                "libx264", fps, {key: str(value) for key, value in options.items()}
            )
            stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
            for index in range(seconds * fps):
                top = (top + 37 * is_live(index // fps)) % (3 * HEIGHT)
                planes[:HEIGHT] = np.clip(np.rint(view + grain[top : top + HEIGHT]), 0, 255)
                if corner:
                    draw_clock(planes[:HEIGHT], index // fps, corner, text_px, boxed)
                file.mux(stream.encode(av.VideoFrame.from_ndarray(planes.copy(), format="yuv420p")))
            file.mux(stream.encode(None))
        return [frame.fault for frame in read_all(path, analysed).frames][fps - 1 :: fps]

    return play


def always(_):
    return True


@pytest.mark.parametrize("corner", CORNERS)
@pytest.mark.parametrize(("text_px", "boxed"), [(9, False), (16, False), (16, True), (30, False)])
def test_a_black_picture_with_a_running_clock_is_black(faults, corner, text_px, boxed):
    assert set(faults(flat(16), 13, corner, text_px, boxed, is_live=always)[1:]) == {"black"}


def test_a_covered_lens_with_a_running_clock_is_covered(faults):
    assert set(faults(flat(120), 5, "top left", is_live=always)[1:]) == {"covered"}


@pytest.mark.parametrize("lit", ["a dim road", "a lamp", "a shop front"])
def test_a_dark_scene_with_a_clock_is_not_black(faults, lit):
    view = flat(18)
    if lit == "a dim road":
        view = 16 + grey_view("night") // 5
    elif lit == "a lamp":
        cv2.circle(view, (400, 26), 24, 200, -1)
    else:
        view[230:268, 200:400] = 120
    assert set(faults(view, 5, "top left", is_live=always)) == {None}


@pytest.mark.parametrize(
    ("corner", "text_px", "encoding"),
    [
        (None, 0, {}),
        ("top left", 16, {}),
        ("top right", 30, {"g": 8}),
        ("top left", 9, {"preset": "ultrafast"}),
        ("bottom left", 30, {"qp": 32, "g": 8}),
        ("bottom right", 9, {"qp": 32, "g": 8}),
    ],
)
def test_a_frozen_picture_with_a_running_clock_is_frozen(faults, corner, text_px, encoding):
    seen = faults(grey_view("day"), 40, corner, text_px, **encoding)
    assert set(seen[:29]) == {None}
    assert set(seen[36:]) == {"frozen"}


@pytest.mark.parametrize("x", ["10", "w-tw-10"], ids=["left", "right"])
def test_a_test_card_under_a_clock_is_frozen_although_its_keyframes_differ_a_little(tmp_path, x):
    still = "testsrc2=s=320x240:r=25,trim=end_frame=1,loop=1100:1"
    clock = f"drawtext=text='%{{pts\\:hms}}':fontsize=16:fontcolor=white:x={x}:y=10"
    command = ["ffmpeg", "-nostdin", "-v", "error", "-f", "lavfi", "-i", still, "-vf", clock]
    subprocess.run([*command, "-threads", "1", "-qp", "26", tmp_path / "a.mp4"], check=True)
    assert read_all(tmp_path / "a.mp4").frames[-1].fault == "frozen"


def test_faint_noise_that_shows_only_in_keyframes_is_no_fault(faults):
    view = flat(16)
    view[110:170, 190:290] = grey_view("day")[110:170, 190:290]
    assert set(faults(view, 50, noise=0.25, is_live=always, qp=15, g=40)) == {None}


def test_keyframes_count_although_they_are_not_analysed(faults):
    seen = faults(grey_view("day"), 36, "bottom left", fps=4, analysed=0.5, qp=32, g=21)
    assert seen[-1] == "frozen"


def test_a_still_scene_that_freezes_and_thaws_has_the_fault_only_meanwhile(faults):
    seen = faults(grey_view("day"), 90, "top left", is_live=lambda at_s: not 32 <= at_s < 72, g=20)
    assert (set(seen[:50]), seen[70], seen[-1]) == ({None}, "frozen", None)


@pytest.mark.parametrize("corner", [None, "top left", "bottom right"])
@pytest.mark.parametrize("encoding", [{"qp": 32, "g": 120}, {"crf": 23, "g": 8}])
def test_a_still_scene_with_noise_has_no_fault(faults, corner, encoding):
    seen = faults(grey_view("day"), 70, corner, noise=1, is_live=always, **encoding)
    assert set(seen) == {None}
