import json

import cv2
import numpy as np
import pytest

from driftline.domain.errors import UserError
from tests.cli.test_profile import run
from tests.support.tiny_models import own_detector


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    own_detector(folder)
    image = np.zeros((200, 400, 3), np.uint8)
    cv2.imwrite(folder / "empty.png", image)
    image[60:140, 30:110, 2] = 255
    cv2.imwrite(folder / "patch.png", image)
    (folder / "strict.yaml").write_text((folder / "own.yaml").read_text().replace("0.5", "0.9"))
    return folder


@pytest.fixture(autouse=True)
def in_site(site, monkeypatch):
    monkeypatch.chdir(site)


def draw(*options):
    return run("--data-dir", "data", *options)


def test_a_pipelines_objects_are_listed_and_drawn():
    text = draw("--pipeline", "own.yaml", "--picture", "patch.png")
    assert "found 1 object in patch.png" in text
    assert "patch  0.72  at 30, 60, 110, 140" in text
    changed = cv2.absdiff(cv2.imread("patch-boxes.jpg"), cv2.imread("patch.png")).max(axis=2) > 80
    assert changed[139:142, 35:105].any(axis=0).all()
    assert not changed[:, 150:].any()


def test_a_bare_file_needs_no_pipeline():
    options = "--model", "yolo.onnx", "--picture", "patch.png", "--output", "out.png", "--json"
    (found,) = json.loads(draw(*options))["objects"]
    assert found == {"label": "patch", "score": 0.72, "box": [30, 60, 110, 140]}
    assert cv2.imread("out.png").shape == (200, 400, 3)


@pytest.mark.parametrize(
    ("pipeline", "picture", "reason"),
    [
        ("own.yaml", "empty.png", "no box even a faint score"),
        ("strict.yaml", "patch.png", "best guess was patch, at 0.72. It reports patch from 0.9"),
    ],
)
def test_finding_nothing_is_said_with_the_reason(pipeline, picture, reason):
    text = draw("--pipeline", pipeline, "--picture", picture)
    assert "found nothing" in text
    assert reason in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--picture gone.jpg", "Cannot read gone.jpg: No such file"),
        ("--picture own.yaml", "own.yaml: The data is not a picture"),
        ("--picture patch.png --output out.txt", "End --output in .jpg or .png"),
        ("--picture patch.png --output ./patch.png", "the picture itself"),
        ("--picture patch.png --pipeline own.yaml --output no/out.png", "Cannot write no/out.png"),
        ("--picture patch.png --pipeline parking", "no boxes to draw"),
        ("--picture patch.png --model resnet18", "is a classifier"),
        ("--picture patch.png --model gone.onnx", "gone.onnx"),
        ("--model yolo.onnx", "need --picture"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(UserError, match=message):
        draw(*options.split())
