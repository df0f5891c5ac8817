"""Video files for tests: a sample scene with its truth, or whatever ffmpeg is told to make."""

import csv
import subprocess
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from driftline.media.sample.rendering import Truth
from driftline.media.sample.scene import SampleScene


@dataclass(frozen=True)
class Clip:
    path: Path
    truth_csv: Path
    """Columns: frame, x, y, w, h, label, track."""
    truth: list[Truth]
    """One for each frame."""


def write_clip(path, scene=None, seconds=10.0, fps=5):
    """Write a scene (by default, seed 0 by day) as H.264 with a keyframe every second."""
    scene = scene or SampleScene(condition="day")
    truth = []
    with av.open(str(path), "w") as container:
        options = {"preset": "ultrafast", "crf": "20", "g": str(fps), "threads": "1"}
        stream = container.add_stream("libx264", rate=fps, options=options)
        stream.codec_context.width, stream.codec_context.height = scene.size
        for index in range(round(seconds * fps)):
            rendering = scene.render(index / fps)
            truth.append(rendering.truth)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rendering.rgb, format="rgb24")))
        container.mux(stream.encode(None))

    truth_csv = Path(path).with_suffix(".csv")
    with truth_csv.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["frame", "x", "y", "w", "h", "label", "track"])
        for index, seen in enumerate(truth):
            for box, label, track in zip(seen.boxes, seen.classes, seen.tracks, strict=True):
                x1, y1, x2, y2 = box.tolist()
                rows.writerow([index, x1, y1, x2 - x1, y2 - y1, label, track])
    return Clip(Path(path), truth_csv, truth)


def ffmpeg(arguments, path):
    """Run ffmpeg with these space-separated arguments, writing to `path`."""
    command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *arguments.split(), str(path)]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    return path


def flv_with_late_video(path, late_s):
    """Sound from the start. Nothing of the video comes for `late_s`, not even its header."""
    sound = f"-f lavfi -i sine=d={late_s + 2} -itsoffset {late_s}"
    video = "-f lavfi -i testsrc2=s=320x240:r=10:d=2 -vsync passthrough"
    return ffmpeg(f"{sound} {video} -c:v flv1 -c:a aac", path)


def pattern_clip(path, size="320x240", fps=10, seconds=2, options=""):
    """ffmpeg's moving test pattern as H.264, with a keyframe every ten frames."""
    pattern = f"-f lavfi -i testsrc2=s={size}:r={fps}:d={seconds}"
    return ffmpeg(f"{pattern} -c:v libx264 -g 10 -pix_fmt yuv420p -threads 1 {options}", path)


def patch_clip(folder, lefts):
    """A red patch at each of these places in turn, five times a second."""
    folder.mkdir()
    for index, x in enumerate(lefts):
        picture = np.random.default_rng(0).integers(60, 120, (256, 320, 3), np.uint8)
        picture[100:160, x : x + 60] = (0, 0, 255)
        cv2.imwrite(str(folder / f"{index}.png"), picture)
    return ffmpeg(f"-r 5 -i {folder}/%d.png -pix_fmt yuv420p", folder / "clip.mp4")
