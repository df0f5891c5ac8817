"""`GET /api/results`. Most results here are made up, and handed to the engine's own listeners."""

import asyncio
import json
from contextlib import contextmanager
from itertools import islice

import httpx

from driftline.api.routes import results
from driftline.domain.results import FoundObject, FrameResult, Status
from tests.support.nginx import nginx
from tests.support.served import Served, metric
from tests.support.waiting import LIMIT_S, eventually


@contextmanager
def messages(client, **query):
    """Each message as its lines, from the moment at which the server listens."""
    with client.stream("GET", "/api/results", params=query) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        lines = reply.iter_lines()
        found = iter(lambda: list(iter(lambda: next(lines, ""), "")), [])
        assert next(found) == [": connected"]
        yield found


def data(message):
    return json.loads(message[-1].removeprefix("data: "))


def made_up(camera, frame, label="person"):
    found = FoundObject((1, 2, 3, 4), label, 0.9, 7)
    return FrameResult(camera, frame, frame / 5, Status.ON_TIME, None, 64, 48, {}, (found,))


def publish(server, made):
    async def at_once():
        for result in made:
            server.engine._listeners.publish(None, result)

    asyncio.run_coroutine_threadsafe(at_once(), server.loop).result(LIMIT_S)


def test_every_frame_of_a_camera_comes_through_nginx_until_it_is_removed(
    server, admin, viewer, add_camera, tmp_path
):
    camera = add_camera(pipeline="parking", source="sample:empty?fps=4", fps=2)
    with (
        nginx(tmp_path, server.url) as url,
        httpx.Client(base_url=url, headers=viewer.headers, verify=False, timeout=LIMIT_S) as far,
        messages(far, camera=camera["name"]) as stream,
    ):
        admin.patch(camera["path"], json={"paused": False})
        lines = [data(each) for each in islice((m for m in stream if m[0][0] != ":"), 4)]
        admin.delete(camera["path"])
        list(stream)
    assert [line["frame"] for line in lines] == [0, 1, 2, 3]
    assert "skipped" in {line["status"] for line in lines}


def test_a_reader_gets_the_lines_of_the_camera_that_it_names_or_of_all(server, admin, add_camera):
    name = add_camera("gate 1/é")["name"]
    made = [made_up("other", 0), made_up(name, 0, "two\n\nlines")]
    with messages(admin, camera=name) as one, messages(admin) as every:
        publish(server, made)
        assert next(one) == [f"data: {json.dumps(made[1].to_json())}"]
        assert [data(each) for each in islice(every, 2)] == [each.to_json() for each in made]
    assert admin.get("/api/results?camera=nowhere").status_code == 404


def test_a_slow_reader_is_told_how_many_it_lost_and_then_gets_the_newest(
    server, admin, monkeypatch
):
    monkeypatch.setattr(results, "MOST_WAITING", 150)
    before = metric(admin, "driftline_results_dropped_total")
    with messages(admin) as stream:
        publish(server, [made_up("yard", frame) for frame in range(200)])
        assert next(stream) == ["event: dropped", 'data: {"dropped": 50}']
        assert [data(each)["frame"] for each in islice(stream, 150)] == list(range(50, 200))
    assert metric(admin, "driftline_results_dropped_total") == before + 50


def test_a_quiet_stream_is_kept_alive_until_its_token_is_revoked(server, admin, monkeypatch):
    monkeypatch.setattr(results, "KEEP_ALIVE_S", 0.1)
    token = admin.post("/api/tokens", json={"name": "reader", "role": "viewer"}).json()["token"]
    with server.client(token) as reader, messages(reader) as stream:
        assert next(stream) == [": keep-alive"]
        admin.delete("/api/tokens/reader")
        assert {line for message in stream for line in message} <= {": keep-alive"}


def test_a_reader_that_has_stalled_is_bounded_and_does_not_hold_up_a_stop(data_dir, monkeypatch):
    monkeypatch.setattr(results, "MOST_WAITING", 10)
    with Served(data_dir, token="a") as served, served.client("a") as client:

        def is_dropping():
            publish(served, [made_up("yard", 0, "x" * 1_000_000)] * 5)
            return metric(client, "driftline_results_dropped_total")

        client.post("/api/cameras", json={"name": "gate", "source": "sample", "paused": True})
        with messages(client), messages(client, camera="gate") as quiet:
            eventually(is_dropping)
            served.stop()
            assert {line for message in quiet for line in message} <= {": keep-alive"}
