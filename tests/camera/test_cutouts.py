import numpy as np
import pytest

from driftline.adaptation.framing import Framing
from driftline.adaptation.labels import merge_tiles
from driftline.camera.cutouts import Cutout, full_search, in_frame
from driftline.domain.frames import Frame
from driftline.domain.second_look import Verdict
from driftline.inference.student import input_size
from driftline.media.pictures import ArrayPicture
from tests.support.painted_yard import PERSON, STAGE, Teacher, Thing

SIZES = [(320, 240), (1279, 719), (3840, 2160), (1080, 1920), (3840, 1080)]


def frame_with_a_person(size, across):
    """And their box, in the student's pixels."""
    width, height = size
    tall = min(size) / 4
    x, y = across * width, 0.7 * height
    rgb = np.full((height, width, 3), 130, np.uint8)
    Thing("person", [(0, x, y, tall)]).paint(rgb, 0)
    box = np.array((x - 0.2 * tall, y - tall, x + 0.2 * tall, y))
    return Frame(0, 0, 0, ArrayPicture(rgb)), box * np.tile(np.divide(input_size(*size), size), 2)


def answer(cutout):
    return Teacher().detect([cutout.image], cutout.side)[0]


@pytest.mark.parametrize("across", [0.06, 0.5, 0.94])
@pytest.mark.parametrize("size", SIZES)
def test_whatever_the_teacher_is_shown_its_box_comes_back_in_the_students_pixels(size, across):
    frame, box = frame_with_a_person(size, across)
    framing = Framing(size, 448)
    close_up = Cutout.close_up(frame, box, STAGE.model)
    for cutouts in (
        [Cutout.of(frame, framing.window(in_frame(frame, box[None]), 0), 448)],
        [Cutout.around(frame, tuple(box), STAGE.model)],
        [close_up],
        full_search(frame, framing, STAGE.model),
    ):
        labels = merge_tiles([each.labels(answer(each), STAGE) for each in cutouts])
        assert labels.found.boxes[labels.sure] == pytest.approx(box[None], abs=2)
        assert all(max(each.image.shape) <= each.side + 2 for each in cutouts)
    assert close_up.second_look(answer(close_up), STAGE, box, PERSON).verdict is Verdict.AGREES


def test_a_part_of_the_frame_speaks_only_for_that_part():
    frame, box = frame_with_a_person((1280, 720), 0.1)
    part, whole = Cutout.close_up(frame, box, STAGE.model), Cutout.of(frame, (0, 0, 1280, 720), 320)
    boxes = np.array([box, box + np.array((300, 0, 300, 0))])
    assert part.labels(answer(part), STAGE).covers(boxes).tolist() == [True, False]
    assert whole.labels(answer(whole), STAGE).covers(boxes).tolist() == [True, True]


@pytest.mark.parametrize(("wanted", "side"), [(320, 400), (640, 640)])
def test_a_small_frame_is_enlarged_only_if_its_objects_need_that(wanted, side):
    frame, _ = frame_with_a_person((400, 300), 0.5)
    assert [each.side for each in full_search(frame, Framing((400, 300), wanted), STAGE.model)] == [
        side
    ]
