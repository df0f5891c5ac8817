"""What a classify stage learns from people, on the real trunk and the sample road's vehicles."""

from dataclasses import replace

import numpy as np
import pytest

from driftline.adaptation.crop_pool import CropPool
from driftline.learning import head_rounds
from driftline.learning.slack import _all_at_once
from driftline.media.sample.scene import SampleScene
from driftline.media.sample.traffic import PAINTS, Script, Vehicle, Visit
from tests.support.engines import NAME, camera, running, until
from tests.support.road_crops import answered, vehicles
from tests.support.tiny_models import yolo_file

OWNERS = ("ours", "visitor")


@pytest.fixture
def site(data_dir, tmp_path):
    """An empty road, with a stage that the teacher teaches and one that only people do."""
    teacher = yolo_file(tmp_path, names=str({0: "car", 1: "truck", 2: "bus"})).source
    pipeline = tmp_path / "own.yaml"
    pipeline.write_text(f"""
        stages:
          detect:
            kind: detect
            model: {{family: onnx, source: '{teacher}', size: 160}}
            objects: {{vehicle: {{classes: [car, truck], threshold: 0.99}}}}
          type: {{kind: classify, model: resnet18, input: detect, classes: [car, truck]}}
          owner: {{kind: classify, model: resnet18, input: detect, classes: [ours, visitor]}}
    """)
    return lambda: running(data_dir, camera("sample:empty", pipeline, fps=1), serving=True)


def learner_of(run, stage):
    return run.engine.running[NAME].learning.classifiers[stage]


def examples(learner, picture, box, label=""):
    maker = learner._maker
    return _all_at_once(maker._examples(maker._cut(picture, np.float32([box]), 0.0), label))


def served(learner, crops):
    return head_rounds.predict(learner.versions.current, 0, crops)


async def teach(learner, samples):
    """Returns once a version that has seen them has been judged."""
    await learner.learn_from(samples)
    revision = learner.versions.state["answers"]
    await until(lambda: learner.versions.notes(learner.condition or 1).get("answers") == revision)


async def started(run, stage):
    await until(lambda: run.results[NAME] and learner_of(run, stage).condition)
    return learner_of(run, stage)


async def test_fifteen_examples_teach_a_colour_also_from_another_camera_and_an_older_release(site):
    def owner(vehicle):
        return OWNERS[vehicle.paint != PAINTS[1]]

    early = vehicles(3, 0, 90)
    ours, visitors = ([each for each in early if owner(each[2]) == name] for name in OWNERS)
    async with site() as run:
        learner = await started(run, "owner")
        samples = [
            answered(run.engine.store, "gate", "owner", picture(), box, owner(vehicle))
            for picture, box, vehicle in [*ours[:6], *visitors[:9]]
        ]
        await teach(learner, samples)
        later = [
            crop
            for picture, box, vehicle in vehicles(4, 0, 60)
            for crop in examples(learner, picture(), box, owner(vehicle))
        ]
        right = [
            c.label for c, n in zip(later, served(learner, later), strict=True) if n == c.label
        ]
        assert len(right) >= 0.9 * len(later)
        assert right.count("ours") > sum(crop.label == "ours" for crop in later) / 2

        stored = CropPool.from_bytes(learner._crops.pool.to_bytes()).examples
        older = [replace(e, features=(e.features[0][:128], np.zeros(256))) for e in stored]
        updated = _all_at_once(learner._maker.brought_up_to_date(older))
        heads = _all_at_once(head_rounds.fit_with_colours(updated, OWNERS))
        assert np.mean(np.equal(head_rounds.predict(heads, 0, later), served(learner, later))) > 0.9


async def test_a_parked_car_that_people_call_a_car_stops_being_the_teachers_truck(site):
    yard = SampleScene(0, "day", traffic=Script([Visit(Vehicle(1, "car"), park_s=999)]))
    (box,) = yard.truth(10).boxes
    jitter = np.random.default_rng(0)

    def parked(learner, count, label=""):
        return [
            replace(crop, condition=1)
            for second in range(count)
            for crop in examples(
                learner, yard.render(10 + second).rgb, box + jitter.normal(0, 1, 4), label
            )
        ]

    async with site() as run:
        learner = await started(run, "type")
        passing = [
            replace(crop, condition=1)
            for picture, place, vehicle in vehicles(0, 0, 40)
            for crop in examples(learner, picture(), place, vehicle.kind)
            if vehicle.kind != "bus"
        ]
        learner._crops.pool.add([*passing, *parked(learner, 40, "truck") * 5])

    async with site() as run:
        learner = await started(run, "type")
        store = run.engine.store
        picture, place, vehicle = next(v for v in vehicles(1, 0, 9) if v[2].kind == "truck")
        await teach(learner, [answered(store, NAME, "type", picture(), place, vehicle.kind)])
        fresh = parked(learner, 30, "truck")
        assert set(served(learner, fresh)) == {"truck"}

        # The teacher goes on calling it a truck, and one answer of six is a slip.
        learner._recent.extend(replace(crop, time_s=99.0) for crop in fresh)
        samples = [
            answered(store, NAME, "type", yard.render(20 + n).rgb, tuple(box.tolist()), label)
            for n, label in enumerate(["car"] * 5 + ["truck"])
        ]
        await teach(learner, samples)
        assert set(served(learner, fresh)) == {"car"}
        assert served(learner, passing) == [crop.label for crop in passing]

        await teach(learner, [store.samples.answer(each.id, None) for each in samples])
        assert set(served(learner, fresh)) == {"truck"}
