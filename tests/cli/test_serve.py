import socket
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

from driftline.storage.store import Store
from tests.support.car_park import car_park
from tests.support.command import driftline, lines, started
from tests.support.rtsp import free_port
from tests.support.waiting import after_learning, eventually

TOKEN = "a-token-for-the-test"

# Kills the server in its second promotion, just before or just after the database commits it.
CRASH = """
import os, signal
from driftline.storage.models import Models
add_version = Models.add_version
def crash(models, model, **version):
    if not models.versions(model):
        return add_version(models, model, **version)
    if {commits}:
        add_version(models, model, **version)
    os.kill(os.getpid(), signal.SIGKILL)
Models.add_version = crash
"""


@contextmanager
def serving(data_dir, *arguments, before=""):
    port, log = free_port(), data_dir.parent / "log"
    arguments = "serve", "--port", port, "--data-dir", data_dir, "--slo-ms", 20_000, *arguments
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with (
        started(*arguments, log=log, before=before, DRIFTLINE_TOKEN=TOKEN) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False, timeout=60
        ) as api,
    ):
        eventually(lambda: f":{port}/login" in log.read_text() or server.poll())
        yield server, api


def answer_one(api, acknowledged, label_of):
    for sample in api.get("/api/samples", params={"limit": 1}).json():
        label = label_of(sample)
        if api.put(f"/api/samples/{sample['id']}/label", json={"label": label}).is_success:
            acknowledged[sample["id"]] = label


def stored_answers(data_dir):
    with Store.open(data_dir) as store:
        return {sample.id: sample.answer.label for sample in store.samples.answered()}


def test_a_busy_port_gets_one_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = driftline("serve", "--port", port, "--data-dir", tmp_path, status=2)
    (message,) = done.stderr.splitlines()
    assert f"Port {port}" in message


def test_kill_9_while_the_sample_camera_trains_loses_no_label_and_leaves_its_model(data_dir):
    acknowledged = {}

    def student():
        versions = api.get("/api/models").json()[0]["versions"]
        return next((each["number"] for each in versions if each["state"] == "serving"), 0)

    def is_training():
        answer_one(api, acknowledged, lambda sample: sample["classes"][0])
        (camera,) = api.get("/api/cameras").json()
        return camera["stages"][0]["activity"] == "training" and student()

    with serving(data_dir) as (server, api):
        learned = after_learning(is_training, 400)
        children = server.children(recursive=True)
        server.kill()
    eventually(
        lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children)
    )
    assert acknowledged
    assert stored_answers(data_dir) == acknowledged

    with serving(data_dir) as (server, api):
        eventually(lambda: api.get("/api/cameras").json()[0]["frames"]["on_time"])
        (camera,) = api.get("/api/cameras").json()
        assert (camera["name"], camera["frames"]["warming"]) == ("sample", 0)
        assert student() >= learned
        server.terminate()
        assert server.wait(60) == 0


@pytest.mark.parametrize("commits", [False, True])
def test_kill_9_in_a_promotion_loses_no_label_and_leaves_a_model(commits, data_dir, tmp_path):
    park, acknowledged = car_park(tmp_path), {}
    camera = park.frames, "--pipeline", "parking", "--regions", park.truth_csv

    def truth(sample):
        return park.labels[sample["frame"] % len(park.labels)][round(sample["box"][0] / 64)]

    with serving(data_dir, *camera, before=CRASH.format(commits=commits)) as (server, api):
        with suppress(httpx.TransportError):
            eventually(lambda: answer_one(api, acknowledged, truth))
        assert server.wait(60) == -9
    assert acknowledged.items() <= stored_answers(data_dir).items()

    driftline("run", *camera, "--out", tmp_path / "out.jsonl", "--data-dir", data_dir)
    assert lines(tmp_path / "out.jsonl")[0]["served_by"]["occupancy"].startswith("exit 1 v")
