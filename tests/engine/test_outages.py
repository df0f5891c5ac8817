"""A real server, whose disk fills up or whose database stops."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.storage import health
from driftline.storage.backup import back_up
from driftline.storage.restore import restore
from driftline.storage.retention import RetentionLimits, retaining
from driftline.storage.store import Store
from tests.storage import format_1
from tests.support.car_park import car_park
from tests.support.engines import until
from tests.support.rtsp import free_port
from tests.support.small_disk import SmallDisk
from tests.support.waiting import eventually

TOKEN = "a-token-for-the-test"
# Unlike a full disk, a stopped database takes no write in between, so its end needs no waiting out.
NO_CALM = "from driftline.storage import health; health.CALM_S = 0.5"


@contextmanager
def serving(prefix, arguments, log, before):
    port, main = free_port(), f"{before}\nfrom driftline.cli.main import main; main()"
    command = [*prefix, sys.executable, "-c", main, "serve", "--port", port, *arguments]
    environment = os.environ | {"DRIFTLINE_TOKEN": TOKEN}
    with (
        log.open("w") as out,
        subprocess.Popen(map(str, command), stdout=out, stderr=out, env=environment) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as api,
    ):
        try:
            eventually(lambda: f":{port}/login" in log.read_text() or server.poll())
            yield api
            server.terminate()
            assert server.wait(120) == 0
        finally:
            server.kill()


@pytest.mark.parametrize("fault", ["full disk", "stopped database"])
def test_an_outage_shows_while_frames_carry_on_and_learning_resumes(
    fault, data_dir, model_cache, tmp_path, request
):
    park, log = car_park(tmp_path), tmp_path / "log"
    camera = park.frames, "--pipeline", "parking", "--regions", park.truth_csv, "--slo-ms", 20_000

    def on_time():
        return api.get("/api/cameras").json()[0]["frames"]["on_time"]

    def storage():
        return api.get("/api/storage").json()

    def versions():
        return [version["number"] for version in api.get("/api/models").json()[0]["versions"]]

    def answer(sample):
        label = park.labels[sample["frame"] % len(park.labels)][round(sample["box"][0] / 64)]
        return api.put(f"/api/samples/{sample['id']}/label", json={"label": label})

    with ExitStack() as stack:
        if fault == "full disk":
            disk = stack.enter_context(SmallDisk(tmp_path / "disk", size_mb=16))
            (disk.outside / "cache").symlink_to(model_cache)
            where = ["--data-dir", disk.folder]
            prefix, outage, first = disk.enter, disk.filled, ""
        else:
            postgres = request.getfixturevalue("postgres")
            where = ["--data-dir", data_dir, "--database-url", postgres.database(migrated=True)]
            prefix, outage, first = [], postgres.stopped, NO_CALM
        arguments = [*camera, "--fps", 15, "--start-labels", park.start_csv, *where]
        api = stack.enter_context(serving(prefix, arguments, log, first))
        api.post("/api/login", json={"token": TOKEN}).raise_for_status()
        eventually(on_time)
        waiting, before = eventually(lambda: api.get("/api/samples").json())[0], versions()

        with outage() as refill:
            eventually(lambda: (refill and refill()) or storage()["state"] == "failing")
            assert ("space" if refill else "PostgreSQL") in storage()["problem"]
            count = on_time()
            eventually(lambda: on_time() >= count + 5)
            refused = answer(waiting)
            assert (refused.status_code, "Check" in refused.json()["detail"]) == (507, True)
            assert api.post("/api/logout").is_success
            assert api.get("/api/cameras").status_code == 401
            assert api.post("/api/login", json={"token": TOKEN}).is_success
            assert storage()["state"] == "failing"

        eventually(lambda: storage()["state"] == "ok")
        assert answer(waiting).is_success
        eventually(
            lambda: [*map(answer, api.get("/api/samples").json()[:1]), versions() != before][-1]
        )
        assert (storage()["dropped_writes"], api.get("/api/cameras").json()[0]["error"]) == (
            0,
            None,
        )
    said = log.read_text()
    assert (said.count("Storage is failing"), said.count("Storage works again")) == (1, 1), said
    assert "Traceback" not in said, said


async def test_a_site_of_format_1_serves_and_a_dusk_in_an_outage_is_taken_up_after_it(
    postgres, data_dir, tmp_path, monkeypatch
):
    monkeypatch.setattr(health, "CALM_S", 0.5)
    format_1.build(tmp_path / "old")
    back_up(tmp_path / "old", None, tmp_path / "old.tar")
    restore(tmp_path / "old.tar", data_dir, url := postgres.database())
    with Store.open(data_dir, url) as store:
        async with (
            retaining(store, RetentionLimits(keep_days=0)),
            Engine(store, Options(serving=True, policy="frozen")) as engine,
        ):
            results = []
            engine.listen(lambda _frame, result: results.append(result))
            await engine.enlist()
            await until(lambda: results and results[-1].served_by.get("detect") == "student v4")
            learning = engine.running["gate"].learning
            heads = learning.classifiers["type"].versions
            assert (heads.serving.number, heads.pinned, len(heads.current.exits)) == (2, True, 3)

            with postgres.stopped():
                learning.conditions.bank.active = 2
                await learning.detector.enter()
                count = len(results)
                await until(lambda: len(results) > count + 2)
                assert learning.detector.versions.serving.number == 4
            await until(lambda: results[-1].served_by.get("detect") == "student v2")
            assert store.models.serving(format_1.DETECTOR).number == 2
