"""An object that only people teach, from a single answer on, with no teacher loaded."""

from dataclasses import replace

import av
import numpy as np
import pytest

from driftline.adaptation import owed_training
from driftline.config.pipelines import load_pipeline
from driftline.domain.boxes import iou
from driftline.domain.pipeline import ObjectSpec
from driftline.domain.relabelling import Rename
from driftline.domain.samples import Answer, Reason
from driftline.inference.student import StudentNet, net_from
from driftline.inference.student_compiler import save_weights
from driftline.inference.student_objects import load_student, save_student
from driftline.learning.renaming import rename_in_version
from tests.support.engines import NAME, analyse, camera, rung, running, until
from tests.support.painted_yard import _ground, boxes_of, walker
from tests.support.random_students import detect_with

PIPELINE = """
stages:
  detect: {kind: detect, model: detr-resnet-50, objects: {mower: {teacher: false}}}
"""
SECONDS = 24


def picture(time_s):
    rgb = _ground((640, 360)).copy()
    walker(1 + (time_s - 1) // 8 * 8 if time_s >= 1 else 1).paint(rgb, time_s)
    return rgb


@pytest.fixture
def yard(tmp_path):
    with av.open(str(tmp_path / "yard.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=5, width=640, height=360)
        for index in range(5 * SECONDS):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(index / 5), "rgb24")))
        container.mux(stream.encode())
    (tmp_path / "own.yaml").write_text(PIPELINE)
    return camera(tmp_path / "yard.mp4", tmp_path / "own.yaml")


def found_share(results):
    shown = [(r, boxes_of(picture(r.time_s), "person")) for r in results]
    return np.mean(
        [
            iou(np.array(truth), np.array([o.box for o in r.objects]).reshape(-1, 4)).max(initial=0)
            > 0.5
            for r, truth in shown
            if truth
        ]
    )


def stored_frames(engine):
    examples = engine.running[NAME].learning.detector._training.replay.examples
    return [each for each in examples if each.rulings]


async def test_one_answer_reaches_frames_both_ways_and_teaches_a_student(
    yard, data_dir, monkeypatch
):
    monkeypatch.setattr(owed_training, "_FIRST_STEPS", 120)
    async with running(data_dir, yard, realtime=False, duration_s=8) as run:
        engine = run.engine
        await engine.finished()
        assert not any(result.objects for result in run.results[NAME])
        asked = engine.store.samples.queue()[0]
        assert (asked.question.reason, asked.question.guess) == (Reason.MISSED, "mower")
        (box,) = boxes_of(picture(asked.question.frame / 5), "person")
        await engine.answer(asked.id, Answer("mower", box=box))
        frames = await until(lambda: len(found := stored_frames(engine)) > 3 and found)
        numbers = [each.moment.frame for each in frames]
        assert min(numbers) < asked.question.frame < max(numbers)

    run = await analyse(data_dir, yard)
    assert rung(run.results[NAME][-1]).startswith("student")
    assert found_share(run.results[NAME][-40:]) > 0.7

    async with running(data_dir, yard, realtime=False, duration_s=1) as run:
        assert stored_frames(run.engine)
        await run.engine.answer(asked.id, None)
        await until(lambda: not stored_frames(run.engine))


def test_a_renamed_object_keeps_its_output():
    stage = load_pipeline("people").detect
    before, after = (replace(stage, objects=(ObjectSpec(x, (), 0.5),)) for x in ("mowr", "mower"))
    weights = StudentNet(1).state_dict()
    data = rename_in_version([Rename("mowr", "mower", True)], save_student(weights, before))
    assert load_student(data, after)["head.weight"].equal(weights["head.weight"])


def test_a_student_keeps_what_it_knows_when_objects_are_added_or_removed():
    stage = load_pipeline("surveillance").detect
    weights = StudentNet(2).state_dict()
    weights["head.bias"][1] = 5
    image = picture(3)[:64, :64]
    mower = ObjectSpec("mower", (), 0.5)
    changed = type(stage)(stage.name, stage.model, (stage.objects[1], mower), stage.objects)
    before = detect_with(net_from(weights), image, image)
    for data in (save_student(weights, stage), save_weights(weights)):
        after = detect_with(net_from(load_student(data, changed)), image, image)
        assert (set(before.labels), set(after.labels)) == ({1}, {0})
        assert np.allclose(before.boxes, after.boxes, atol=1e-3)
