"""People's labels and the versions that come of them, on fixed regions and the real trunk."""

import io
from unittest.mock import patch

import numpy as np
import pytest

from driftline.adaptation.gate import Verdict
from driftline.domain.errors import ConflictError, NotFoundError
from driftline.domain.history import MarkKind
from driftline.domain.samples import Answer, Question, Reason, SampleKind
from driftline.domain.versions import VersionState
from driftline.storage.blobs import new_key
from tests.support.car_park import car_park
from tests.support.damage import harm
from tests.support.engines import NAME, camera, running, until

STAGE = "occupancy"
OPPOSITE = {"free": "occupied", "occupied": "free"}


@pytest.fixture(scope="module")
def park(tmp_path_factory):
    return car_park(tmp_path_factory.mktemp("park"))


def watching(data_dir, park, pipeline="parking", **settings):
    spec = camera(park.frames, pipeline, regions=park.regions, **settings)
    return running(data_dir, spec, serving=True)


async def teach(run, park, frames, names=None):
    """Label every bay of these pictures, and wait until that has been judged."""
    store, asked = run.engine.store, []
    for frame in frames:
        key = new_key("frames", ".png")
        store.blobs.put(key, (park.frames / f"{frame}.png").read_bytes())
        for bay, label in enumerate(park.labels[frame]):
            box = (bay * 64, 0, bay * 64 + 64, 64)
            question = Question(
                NAME, STAGE, SampleKind.CROP, Reason.IMPORTED, 0, frame, key, 512, 64, box
            )
            asked.append((question, Answer((names or {}).get(label, label))))
    samples = store.samples.add_all(asked)
    await judged(run, run.engine.learn_from(samples))
    return samples


async def judged(run, change):
    learner = run.engine.running[NAME].learning.classifiers[STAGE]
    judge, verdicts = learner._judge, []

    async def noted(*arguments, **options):
        verdicts.append(await judge(*arguments, **options))
        return verdicts[-1]

    with patch.object(learner, "_judge", noted):
        await change
        await until(lambda: verdicts)


async def states(run):
    (model,) = await run.engine.models()
    return {version.number: version.state for version in model.versions}


async def next_answers(run, park):
    """What is served for a later picture, and the truth."""
    count = len(run.results[NAME])
    await until(lambda: len(run.results[NAME]) > count + 2)
    result = run.results[NAME][-1]
    truth = park.labels[result.frame % len(park.labels)]
    return [found.attributes[STAGE].label for found in result.objects], truth


async def test_a_stage_answers_unknown_until_people_teach_it_their_classes(
    data_dir, park, tmp_path
):
    pipeline = tmp_path / "own.yaml"
    pipeline.write_text(f"stages: {{{STAGE}: {{kind: classify, model: resnet18, input: regions}}}}")
    async with watching(data_dir, park, pipeline) as run:
        assert set((await next_answers(run, park))[0]) == {"unknown"}
        names = {"free": "=1+1", "occupied": "<b>"}
        for name in names.values():
            await run.engine.add_class(NAME, STAGE, name)
        await teach(run, park, [0, 1, 2], names)
        served, truth = await next_answers(run, park)
    assert served == [names[label] for label in truth]


async def test_a_candidate_that_is_worse_on_held_out_labels_is_never_promoted(data_dir, park):
    async with watching(data_dir, park) as run:
        samples = await teach(run, park, range(5))
        before = await states(run)
        # Every answer that is trained on is turned round. One in five of each class is held out.
        counts, store, turned = dict.fromkeys(OPPOSITE, 0), run.engine.store, []
        for sample in samples:
            counts[sample.answer.label] += 1
            if counts[sample.answer.label] % 5 != 3:
                turned.append(
                    store.samples.answer(sample.id, Answer(OPPOSITE[sample.answer.label]))
                )
        await judged(run, run.engine.learn_from(turned))

        assert await states(run) == before == {1: VersionState.SERVING}
        served, truth = await next_answers(run, park)
        assert served == truth


async def test_with_approve_first_a_winner_waits_and_a_rollback_pins(data_dir, park):
    async with watching(data_dir, park, approve_first=True) as run:
        engine = run.engine
        for frames in ([0, 1], [2], [3]):
            await teach(run, park, frames)
        assert await states(run) == {1: "serving", 2: "rejected", 3: "pending"}

        await engine.serve_version(NAME, STAGE, 3)
        await until(lambda: run.results[NAME] and "v3" in run.results[NAME][-1].served_by[STAGE])
        assert not (await engine.models())[0].pinned
        with pytest.raises(ConflictError, match="pending"):
            await engine.reject_version(NAME, STAGE, 3)
        with pytest.raises(NotFoundError, match="no version 9"):
            await engine.serve_version(NAME, STAGE, 9)
        await engine.serve_version(NAME, STAGE, 1)

    async with watching(data_dir, park) as run:
        await next_answers(run, park)
        assert run.results[NAME][-1].served_by == {STAGE: "exit 1 v1"}
        assert (await run.engine.models())[0].pinned


@pytest.mark.parametrize("files", ["weights/*/*", "crops/*"])
async def test_a_stage_that_people_taught_is_made_again_from_their_answers(data_dir, park, files):
    async with watching(data_dir, park) as run:
        await teach(run, park, range(3))
    for path in data_dir.glob(f"blobs/{files}"):
        harm(path, "truncated")
    async with watching(data_dir, park) as run:
        served, truth = await next_answers(run, park)
        assert len(run.marks(NAME, MarkKind.DAMAGE)) == 1
    assert served == truth


async def test_questions_about_regions_reach_the_queue_and_their_answers_teach(data_dir, park):
    async with watching(data_dir, park) as run:
        samples = run.engine.store.samples

        async def answer_one():
            for sample in samples.queue(limit=1):
                await run.engine.answer(sample.id, Answer(park.label_of(sample.question)))
            return await states(run)

        await until(answer_one)
        assert "unknown" not in (await next_answers(run, park))[0]


async def test_a_stored_version_with_a_tuned_block_serves_by_its_exits(data_dir, park):
    async with watching(data_dir, park) as run:
        await teach(run, park, range(4))
        versions = run.engine.running[NAME].learning.classifiers[STAGE].versions
        stored = dict(np.load(io.BytesIO(versions.current.to_bytes())))
        last = stored["rows"][-1]
        np.savez(
            older := io.BytesIO(),
            classes=stored["classes"],
            matrices=np.concatenate([stored["matrices"], -stored["matrices"][-last:]]),
            rows=[*stored["rows"], last],
            biases=np.concatenate([stored["biases"], -stored["biases"][-1:]]),
            block=np.ones(100, np.uint8),
        )
        await versions.promote(older.getvalue(), Verdict(True, None, None), 0, 1)

    async with watching(data_dir, park) as run:
        served, truth = await next_answers(run, park)
        assert run.results[NAME][-1].served_by == {STAGE: "exit 1 v2"}
    assert served == truth
