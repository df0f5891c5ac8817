"""What a sitting is said to have changed, through a real engine."""

import time
from dataclasses import replace

import cv2
import pytest

from driftline.adaptation.gate import Verdict
from driftline.domain.proof import Comparison, Corrections
from driftline.domain.samples import Answer
from driftline.learning.versions import KEPT_VERSIONS, KEPT_VETERANS
from tests.support.car_park import car_park
from tests.support.engines import NAME, camera, running, until
from tests.support.exported import classify
from tests.support.road_crops import answered

STAGE = "occupancy"


@pytest.fixture(scope="module")
def park(tmp_path_factory):
    return car_park(tmp_path_factory.mktemp("park"))


def watching(data_dir, park):
    return running(data_dir, camera(park.frames, "parking", regions=park.regions), serving=True)


def picture_of(park, frame):
    return cv2.imread(str(park.frames / f"{frame}.png"), cv2.IMREAD_COLOR_RGB)


def bays(store, park, frames, said, shown=lambda label: None):
    return [
        answered(store, NAME, STAGE, picture_of(park, frame), box, said(label), shown(label))
        for frame in frames
        for bay, label in enumerate(park.labels[frame])
        for box in [(bay * 64, 0, bay * 64 + 64, 64)]
    ]


async def proof_when(run, condition):
    async def look():
        proof = (await run.engine.models())[0].proof
        return proof if proof and condition(proof) else None

    return await until(look)


async def test_a_sitting_is_judged_against_the_model_from_before_it(data_dir, park):
    opposite = {"free": "occupied", "occupied": "free"}.get
    async with watching(data_dir, park) as run:
        engine = run.engine
        samples = engine.store.samples
        versions = engine.running[NAME].learning.classifiers[STAGE].versions
        await until(lambda: run.results[NAME])
        # Yesterday somebody taught it the wrong way round. Those answers have been deleted.
        old = bays(engine.store, park, [0], opposite)
        await engine.learn_from([samples.answer(s.id, s.answer, time.time() - 86400) for s in old])
        await until(lambda: versions.serving)
        await engine.pin(NAME, STAGE, True)
        await engine.learn_from([samples.answer(s.id, None) for s in old])

        new = bays(engine.store, park, [1, 2, 3, 4], str, opposite)
        await engine.learn_from(new)
        held_back = await proof_when(run, lambda proof: proof.answers == 32)
        assert (held_back.before, held_back.now, len(held_back.still_wrong)) == (1, 1, 32)

        await engine.pin(NAME, STAGE, False)
        proof = await proof_when(run, lambda proof: proof.now == 2)
        assert (proof.trained_on, proof.kept_out) == (Corrections(26, 26), Corrections(6, 6))
        assert (proof.held_out, proof.still_wrong) == (Comparison(6, 0, 6, "better"), ())

        # One bay is answered again, the other way, and no model can follow both.
        contrary = Answer(opposite(new[0].answer.label))
        slip = samples.add(replace(new[0].question, guess=new[0].answer.label), contrary)
        await engine.learn_from([slip])
        proof = await proof_when(run, lambda proof: proof.now == 3 and proof.answers == 33)
        [wrong] = proof.still_wrong
        assert (wrong.sample, wrong.found) in (
            (slip.id, new[0].answer.label),
            (new[0].id, contrary.label),
        )

        weights = versions.current.to_bytes()
        for _ in range(KEPT_VERSIONS + KEPT_VETERANS + 2):
            await versions.promote(weights, Verdict(True, None, None), 33, 1)

    async with watching(data_dir, park) as run:
        again = await proof_when(run, lambda proof: proof.answers == 33)
        assert (again.before, again.began_at) == (1, proof.began_at)
        assert (again.held_out, again.still_wrong) == (proof.held_out, proof.still_wrong)

        result = (await until(lambda: run.results[NAME]))[0]
        model = await run.engine.export_onnx(NAME, STAGE, again.now)
        boxes = [found.box for found in result.objects]
        names, _ = classify(model, picture_of(park, result.frame % len(park.labels)), boxes)
        assert names == [found.attributes[STAGE].label for found in result.objects]
