"""What spares a camera work: still scenes, split crops and other cameras' students."""

import asyncio
from dataclasses import replace

from driftline.benchmarks.live import adopt, models_of
from driftline.cli.start_labels import import_start_labels
from driftline.domain.cameras import Region
from driftline.domain.results import Status
from driftline.learning.student_training import StudentTraining
from driftline.storage.store import Store
from tests.support.car_park import car_park
from tests.support.clips import ffmpeg, write_clip
from tests.support.engines import NAME, camera, rung, running, until


async def test_a_still_scene_keeps_its_result_with_no_worker_until_something_moves(
    learned_dir, tmp_path
):
    moving = write_clip(tmp_path / "day.mp4", seconds=2).path
    pause = "tpad=start_duration=3:start_mode=clone"
    clip = ffmpeg(f"-i {moving} -vf {pause} -c:v libx264 -crf 12", tmp_path / "still.mp4")
    async with running(learned_dir, camera(clip), policy="frozen") as run:
        dispatcher, submitted = run.engine.dispatcher, set()
        submit = dispatcher.submit
        dispatcher.submit = lambda name, work, *rest, **named: (
            submitted.add(work.frame.index) or submit(name, work, *rest, **named)
        )
        await run.engine.finished()
    results = run.results[NAME]
    assert [(r.frame, r.status) for r in results] == [(n, Status.ON_TIME) for n in range(25)]
    rested = [result for result in results[1:] if result.frame not in submitted]
    assert rested
    for result in rested:
        assert result.frame <= 15
        assert result.served_by["detect"].startswith("still")
        assert result.objects == results[result.frame - 1].objects


async def test_crops_that_are_split_over_batches_all_get_their_class(data_dir, tmp_path):
    park = car_park(tmp_path, pictures=5)
    bays = [Region(f"{n}", (n % 8 * 64, 0, n % 8 * 64 + 64, 64)) for n in range(200)]
    spec = camera(park.frames, "parking", regions=tuple(bays))
    with Store.open(data_dir) as store:
        import_start_labels(park.start_csv, [spec], store)
    async with running(data_dir, spec) as run:
        await run.engine.finished()
    for result, truth in zip(run.results[NAME], park.labels, strict=True):
        given = [label.label for each in result.objects for label in each.attributes.values()]
        assert given == truth * 25
        assert all(name.startswith("exit") for name in result.served_by.values())


async def test_a_new_camera_starts_from_the_student_of_one_that_looks_alike(
    learned_dir, monkeypatch
):
    async def never(*_):
        await asyncio.Event().wait()

    monkeypatch.setattr(StudentTraining, "round", never)
    first = camera("sample:day?seed=0")
    async with running(learned_dir, first, policy="frozen") as run:
        await run.engine.prepare([replace(first, name="next", source="sample:day?seed=0&fps=6")])
        new = run.engine.running["next"]
        new.begin()
        await until(lambda: new.learning.has_student)
    assert new.learning.detector.versions.serving.after.value >= 0.5


async def test_a_benchmarks_copy_of_a_student_serves_from_its_first_frame(learned_dir):
    first = camera("sample:day?seed=0")
    async with running(learned_dir, first) as run:
        models = await models_of(run.engine.running[NAME])
        await adopt(run.engine, replace(first, name="copy"), models)
        await until(lambda: len(run.results["copy"]) >= 5 and run.is_trusted)
    assert {rung(result) for result in run.results["copy"][:5]} == {"student v1"}
