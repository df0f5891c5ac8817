import numpy as np
import pytest
import safetensors.torch
import torch

from driftline.adaptation.agreement import tally_boxes, total
from driftline.domain.pipeline import DetectStage, ObjectSpec
from driftline.domain.samples import CHECKED, NOT_AN_OBJECT, Answer, MarkedBox, Sample, SampleKind
from driftline.inference.student import PEAKS, input_size
from driftline.inference.student_compiler import StudentCompiler, load_weights, save_weights
from driftline.inference.training.patches import PatchSampler
from driftline.inference.training.student_trainer import StudentTrainer, mean_weights
from driftline.learning.answer_pictures import AnswerPictures
from driftline.learning.examiners import StudentExaminer
from driftline.learning.slack import _all_at_once
from driftline.media.pictures import encode_jpeg, resize
from driftline.storage.store import Store
from tests.support.damage import spotted
from tests.support.exported import detect
from tests.support.labelled import boxes_at
from tests.support.questions import question
from tests.support.random_students import bright_square


@pytest.fixture(scope="module")
def weights():
    """The mean of two jobs from one parent."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)

    def train(parent, steps):
        trainer = StudentTrainer(1, parent, experience=0 if parent is None else 500)
        sampler = PatchSampler([bright_square(rng) for _ in range(12)], [], 1, rng)
        for _ in range(steps):
            trainer.step(sampler.batch(4))
        return trainer.snapshot()

    parent = train(None, 70)
    return load_weights(save_weights(mean_weights([train(parent, 15), train(parent, 15)])))


@pytest.fixture(scope="module")
def compiler():
    compiler = StudentCompiler()
    compiler.warm_up(1, (160, 128))
    compiler.has_int8 = True  # Whichever is faster on this machine.
    return compiler


def frames(seed, count):
    rng = np.random.default_rng(seed)
    return [bright_square(rng) for _ in range(count)]


def agreement(student):
    return total(tally_boxes(student.detect(*e.pixels()), e.labels) for e in frames(1, 10)).value


def test_the_mean_of_two_jobs_from_one_parent_finds_objects_once_compiled(weights, compiler):
    assert agreement(compiler.compile(weights, (160, 128))) > 0.8


def test_in_int8_it_finds_the_same_boxes_even_after_it_was_unloaded(weights, compiler):
    calibrated = compiler.calibrate(weights, [each.pixels() for each in frames(2, 4)])
    assert calibrated[PEAKS].all()
    in_floats = compiler.compile(weights, (160, 128))
    in_integers = compiler.compile(load_weights(save_weights(calibrated)), (160, 128))
    in_integers.unload()
    for example in frames(3, 5):
        exact, rounded = (x.detect(*example.pixels()) for x in (in_floats, in_integers))
        assert rounded.boxes[0] == pytest.approx(exact.boxes[0], abs=1)
        assert rounded.scores[0] == pytest.approx(exact.scores[0], abs=0.05)


def test_changed_numbers_are_noticed_with_a_checksum_and_gross_ones_without(weights):
    data = save_weights(weights)
    with pytest.raises(ValueError, match="not the weights"):
        load_weights(data[:-4] + b"\x01\x00\x00\x00")
    unchecked = safetensors.torch.save(dict(weights))
    assert all(value.equal(weights[name]) for name, value in load_weights(unchecked).items())
    with pytest.raises(ValueError, match="not the weights"):
        load_weights(spotted(unchecked))


def test_weights_that_int8_would_spoil_stay_in_floats(weights, compiler):
    # One channel that is a thousand times as loud leaves the others no levels.
    loud = {name: value.clone() for name, value in weights.items()}
    for name in ("stem.0.weight", "stem.0.bias"):
        loud[name][0] *= 1000
    loud["stem.2.0.weight"][:, 0] /= 1000
    calibrated = compiler.calibrate(loud, [each.pixels() for each in frames(2, 4)])
    assert not calibrated[PEAKS].any()
    assert agreement(compiler.compile(calibrated, (160, 128))) > 0.8


@pytest.mark.parametrize("count", [0, 1, 3])
def test_an_exported_student_gives_the_served_boxes(weights, compiler, count):
    background = np.random.default_rng(count).integers(90, 130, (128, 160, 3), np.uint8)
    picture = background.copy()
    x1, y1, x2, y2 = boxes_at(0).boxes[0].astype(int)
    for x, y in [(0, 0), (100, 30), (40, 80)][:count]:
        picture[y + y1 : y + y2, x + x1 : x + x2] = 230
    served = compiler.compile(weights, (160, 128)).detect(picture, background)
    model = compiler.to_onnx(weights, (160, 128), ["Kätzchen"])
    boxes, scores, names = detect(model, picture, background)
    assert names == ["Kätzchen"] * count
    np.testing.assert_allclose(boxes, served.boxes, atol=0.5)
    np.testing.assert_allclose(scores, served.scores, atol=0.02)


def test_a_student_is_examined_on_an_answers_own_picture_and_background(weights, tmp_path):
    width, height = input_size(16, 9)
    background = np.random.default_rng(0).integers(90, 130, (height, width, 3), np.uint8)
    picture = background.copy()
    x1, y1, x2, y2 = box = boxes_at(0).boxes[0].astype(int) + 100
    picture[y1:y2, x1:x2] = 230
    seen, unseen, false = (MarkedBox(tuple((2 * box + x).tolist()), "cat") for x in (0, -150, 150))
    frame = {"width": 2 * width, "height": 2 * height, "image_key": "p.jpg", "boxes": (false,)}
    asked = question(kind=SampleKind.FRAME, box=None, background_key="b.jpg", **frame)
    samples = [
        Sample(1, asked, Answer(CHECKED, (seen, unseen), (0,))),
        Sample(2, asked, Answer(CHECKED)),
    ]
    stage = DetectStage("detect", None, (ObjectSpec("cat", (), 0.5),))
    with Store.open(tmp_path) as store:
        for key, image in (("p.jpg", picture), ("b.jpg", background)):
            store.blobs.put(key, encode_jpeg(resize(image, (2 * width, 2 * height))))
        examiner = StudentExaminer(stage, AnswerPictures(store.blobs), lambda sample: False)
        readings = _all_at_once(examiner.examine(save_weights(weights), examiner.claims(samples)))
    assert [(claim.said, claim.shown, found) for claim, found in readings.items()] == [
        ("cat", NOT_AN_OBJECT, "cat"),
        ("cat", NOT_AN_OBJECT, NOT_AN_OBJECT),
        (NOT_AN_OBJECT, "cat", NOT_AN_OBJECT),
    ]
