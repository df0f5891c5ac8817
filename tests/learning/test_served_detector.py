"""A user's own detector sees every frame, and goes blind at night, where its teacher does not."""

import cv2
import numpy as np
import pytest
import torch

from driftline.domain.history import MarkKind
from tests.support.clips import ffmpeg
from tests.support.engines import NAME, analyse, camera, rung
from tests.support.tiny_models import RedFinder, yolo_file

DAY, NIGHT, CROSSING, LANES = 40, 64, 8, 4


class LaneFinder(RedFinder):
    def forward(self, pixels):
        lanes = (torch.arange(128) * LANES // 128)[:, None]
        return torch.cat([RedFinder.forward(self, pixels * (lanes == n)) for n in range(LANES)], 2)


def finder(folder, redness):
    folder.mkdir()
    return f"source: '{yolo_file(folder, finder=LaneFinder('v8', redness)).source}', size: 160"


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dusk")
    ground = np.random.default_rng(0).integers(90, 150, (16, 20, 1), np.uint8).repeat(3, axis=2)
    for index in range(DAY + NIGHT):
        picture = cv2.resize(ground, (320, 256))
        for lane in range(LANES):
            x, y = 20 + 16 * ((index + 3 * lane) % CROSSING), 8 + 64 * lane
            width, height = (90, 24) if index < DAY else (36, 48)  # So the student is lost too.
            picture[y : y + height, x : x + width] = (0, 0, 255)
        cv2.imwrite(str(folder / f"{index}.png"), picture // (1 if index < DAY else 3))
    clip = ffmpeg(f"-r 5 -i {folder}/%d.png -pix_fmt yuv420p", folder / "clip.mp4")
    teacher = f"{{{finder(folder / 'keen', 0.2)}}}"
    model = f"{{{finder(folder / 'own', 0.5)}, serve: direct, teacher: {teacher}}}"
    stage = f"kind: detect, model: {model}, objects: {{patch: }}"
    pipeline = folder / "own.yaml"
    pipeline.write_text(f"stages: {{detect: {{{stage}}}}}")
    return camera(clip, pipeline)


async def test_it_reports_drift_and_its_student_adds_what_it_now_misses(data_dir, spec):
    run = await analyse(data_dir, spec)
    results = run.results[NAME]
    assert all(result.objects for result in results[:DAY])
    assert not any(result.objects for result in results[DAY + 3 : DAY + CROSSING])
    (drift, *_) = run.marks(NAME, MarkKind.DRIFT)
    assert any(mark.time_s > drift.time_s for mark in run.marks(NAME, MarkKind.PROMOTION))
    last = results[-CROSSING:]
    assert all(rung(result).startswith("teacher and student") for result in last)
    assert np.mean([len(result.objects) for result in last]) == pytest.approx(LANES, abs=0.5)


async def test_under_the_frozen_policy_it_serves_alone_from_the_start(data_dir, spec):
    run = await analyse(data_dir, spec, policy="frozen")
    results = run.results[NAME]
    assert run.marks(NAME, MarkKind.PROMOTION)
    assert {rung(result) for result in results} == {"teacher"}
    assert not any(result.objects for result in results[DAY + CROSSING :])
