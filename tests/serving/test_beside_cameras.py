"""Calls on an engine that has a camera."""

import asyncio
import base64
import json
import time
from collections import Counter

import numpy as np
import pytest

from driftline.domain.boxes import iou
from driftline.domain.errors import NotFoundError
from driftline.domain.results import Status
from driftline.domain.serving import OverloadError, RequestError
from driftline.domain.tensor_bytes import strings
from driftline.execution.request_work import Call
from driftline.execution.terms import RequestOptions
from driftline.media.pictures import encode_jpeg
from driftline.media.sample.scene import SampleScene
from tests.support.engines import NAME, camera, running, until
from tests.support.model_repository import SPIN, add_model
from tests.support.served import repository_of
from tests.support.tiny_models import yolo_file


async def ask(models, name, **inputs):
    call = Call(name, "http", time.monotonic_ns(), inputs=inputs)
    return await (await models.get(name)).infer(call, RequestOptions()), call


async def look(models, name, image):
    outputs, call = await ask(models, name, image=strings([image]))
    return outputs, json.loads(outputs["result"][0]), call


@pytest.fixture
async def site(learned_dir, tmp_path):
    folder = tmp_path / "repository"
    add_model(folder, "spin", SPIN)
    (folder / "patches").mkdir()
    model = f"{{source: '{yolo_file(tmp_path).source}', size: 160}}"
    stage = f"{{kind: detect, model: {model}, objects: {{patch: {{threshold: 0.5}}}}}}"
    (folder / "patches/pipeline.yaml").write_text(f"stages: {{detect: {stage}}}")
    async with (
        running(learned_dir, camera("sample:day?seed=0"), policy="frozen") as run,
        repository_of(run.engine, folder) as models,
    ):
        await until(lambda: run.results[NAME])
        yield run, models


async def test_a_pipeline_and_a_cameras_own_models_are_each_one_model(site):
    run, models = site
    picture = np.full((256, 320, 3), 90, np.uint8)
    picture[100:160, 40:120] = (255, 0, 0)
    outputs, result, call = await look(models, "patches", base64.b64encode(encode_jpeg(picture)))
    assert outputs["boxes"][0] == pytest.approx((40, 100, 120, 160), abs=4)
    assert (outputs["labels"].tolist(), result["served_by"]) == ([b"patch"], {"detect": "teacher"})
    assert [part.stage for part in call.parts] == ["decode", "detect"]
    with pytest.raises(RequestError, match="no JPEG or PNG"):
        await look(models, "patches", b"P6 1 1 255 \xff\x00\x00")

    scene = SampleScene(0, "day")
    view = max(map(scene.render, range(500, 530, 5)), key=lambda view: len(view.truth.boxes))
    image = encode_jpeg(view.rgb, 95)
    outputs, result, call = await look(models, f"camera.{NAME}", image)
    assert (iou(view.truth.boxes, outputs["boxes"]).max(axis=1) > 0.5).mean() >= 0.5
    assert result["served_by"]["detect"].startswith("student v")
    assert result["served_by"]["type"].startswith("exit")
    assert {each["attributes"]["type"]["label"] for each in result["objects"]} <= {
        "car",
        "truck",
        "bus",
    }
    assert [(part.stage, part.parent) for part in call.parts] == [
        ("detect", None),
        ("type", call.parts[0]),
    ]

    good, broken, other_view = await asyncio.gather(
        *(
            look(models, f"camera.{NAME}", each)
            for each in (image, image[:9], encode_jpeg(picture[:64]))
        ),
        return_exceptions=True,
    )
    assert good[1]["objects"]
    assert isinstance(broken, RequestError)
    assert "their own view" in str(other_view)

    await run.engine.remove_camera(NAME)
    with pytest.raises(NotFoundError):
        await models.get(f"camera.{NAME}")


async def test_a_flood_is_refused_in_part_while_the_camera_loses_no_frame(site):
    run, models = site
    await ask(models, "spin", turns=np.array([5]))
    count = len(run.results[NAME])
    flood = (ask(models, "spin", turns=np.array([5])) for _ in range(1000))
    endings = Counter(map(type, await asyncio.gather(*flood, return_exceptions=True)))
    assert endings.keys() == {tuple, OverloadError}
    assert 32 <= endings[tuple] < 400
    await until(lambda: len(run.results[NAME]) > count + 2)
    assert {each.status for each in run.results[NAME]} <= {Status.ON_TIME, Status.SKIPPED}
