"""What is made of the teacher's answer where several classes, or several tiles, claim an object."""

import numpy as np
import pytest

from driftline.adaptation.labels import merge_tiles, read_close_up, read_proposals, within_crop
from driftline.config.pipelines import load_pipeline
from driftline.domain.detections import Proposals
from driftline.domain.second_look import Verdict

GENERAL, SURVEILLANCE = (load_pipeline(name).detect for name in ("general", "surveillance"))
CLASSES = (*(name for spec in GENERAL.objects for name in spec.sources), "bench")
HERE, BELOW, ELSEWHERE = (100, 50, 140, 150), (90, 100, 160, 170), (300, 50, 340, 150)


def proposals(*said):
    """Each is a box and its classes' scores."""
    boxes = np.float32([box for box, _ in said]).reshape(-1, 4)
    scores = np.float32([[each.get(name, 0) for name in CLASSES] for _, each in said])
    return Proposals(boxes, scores.reshape(-1, len(CLASSES)), CLASSES)


@pytest.mark.parametrize(
    ("said", "general", "surveillance"),
    [
        pytest.param([], [], [], id="nothing"),
        pytest.param([(HERE, {"dog": 0.4, "horse": 0.3, "sheep": 0.2})], ["animal"], [], id="deer"),
        pytest.param(
            [(HERE, {"person": 0.85}), (HERE, {"dog": 0.5, "cow": 0.45})],
            ["animal"],
            [],
            id="a deer that is a fairly likely person too",
        ),
        pytest.param(
            [(HERE, {"person": 0.97}), (HERE, {"dog": 0.8})],
            ["person"],
            ["person"],
            id="a person who is a fairly likely dog too",
        ),
        pytest.param(
            [(HERE, {"person": 0.85}), (ELSEWHERE, {"dog": 0.99})],
            ["animal", "person"],
            ["person"],
            id="a person with a dog",
        ),
        pytest.param(
            [(HERE, {"person": 0.85}), (BELOW, {"bicycle": 0.99})],
            ["bicycle", "person"],
            ["person"],
            id="a cyclist",
        ),
    ],
)
def test_classes_compete_for_an_object_even_if_the_pipeline_lacks_them(said, general, surveillance):
    for stage, expected in ((GENERAL, general), (SURVEILLANCE, surveillance)):
        labels = read_proposals(proposals(*said), stage)
        assert sorted(stage.labels[n] for n in labels.found.labels[labels.reported]) == expected


@pytest.mark.parametrize(
    ("said", "verdict", "rival"),
    [
        ([(HERE, {"person": 0.99})], Verdict.AGREES, None),
        ([(HERE, {"person": 0.99}), (BELOW, {"bicycle": 0.99})], Verdict.AGREES, None),
        ([(HERE, {"person": 0.82})], Verdict.UNSURE, None),
        ([(HERE, {"person": 0.5, "dog": 0.3})], Verdict.UNSURE, None),
        ([], Verdict.NOTHING, None),
        ([(ELSEWHERE, {"person": 0.99})], Verdict.NOTHING, None),
        ([(ELSEWHERE, {"dog": 0.99})], Verdict.NOTHING, None),
        ([(HERE, {"dog": 0.5, "sheep": 0.4})], Verdict.OTHER_CLASS, "animal"),
        ([(HERE, {"bench": 0.95})], Verdict.OTHER_CLASS, None),
    ],
)
def test_a_close_up_of_a_person_speaks_only_of_what_is_in_their_place(said, verdict, rival):
    look = read_close_up(
        proposals(*said), GENERAL, np.float32(HERE), GENERAL.labels.index("person")
    )
    assert (look.verdict, look.label) == (verdict, rival and GENERAL.labels.index(rival))


def test_someone_whom_one_tile_cuts_and_another_shows_whole_is_one_object():
    def tile(crop, box):
        labels = read_proposals(proposals((box, {"person": 0.99})), GENERAL)
        return within_crop(labels, crop, (1280, 360))

    left = tile((0, 0, 640, 360), (620, 50, 640, 150))
    right = tile((540, 0, 1180, 360), (80, 50, 140, 150))
    merged = merge_tiles([left, right])
    assert merged.found.boxes.tolist() == [[620, 50, 680, 150]]
    assert (merged.sure.tolist(), merged.region) == ([True], None)
