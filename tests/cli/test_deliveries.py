"""The real server, a real broker and a receiver, each of which goes away for a while."""

import base64
import json
from contextlib import contextmanager

import cv2
import httpx
import numpy as np

from driftline.domain.events import EventFilter
from driftline.storage.store import Store
from tests.support.command import started
from tests.support.mosquitto import PASSWORD, USERNAME, Mosquitto
from tests.support.receiver import SECRET, Receiver
from tests.support.rtsp import free_port
from tests.support.served import metric
from tests.support.tiny_models import yolo_file
from tests.support.waiting import eventually

TOKEN = "a-token-for-the-test"
# Or each return of a receiver would be followed by up to a minute of waiting.
BRISK = "from driftline.alerts import sender; sender.LONGEST_WAIT_S = 0.3"
SITE = """
server: {log_format: json}
cameras:
  gate:
    source: frames
    pipeline: red.yaml
    fps: 10
    slo_ms: 20000
    layout:
      zones: [{name: yard, points: [[0, 0], [1, 0], [1, 1], [0, 1]]}]
      lines: [{name: door, start: [0.5, 0], end: [0.5, 1]}]
destinations:
  - name: broker
    url: ${BROKER}
    username: ${BROKER_USER}
    password: ${BROKER_PASSWORD}
  - name: hook
    url: ${HOOK}
    secret: ${HOOK_SECRET}
    snapshots: true
"""


def write_site(folder):
    """A red patch swings across a line, and a tiny real detector follows it."""
    (frames := folder / "frames").mkdir()
    for index, x in enumerate([80, 100, 120, 140, 160, 140, 120, 100]):
        picture = np.random.default_rng(index).integers(60, 120, (256, 320, 3), np.uint8)
        picture[100:160, x : x + 80] = (0, 0, 255)
        cv2.imwrite(str(frames / f"{index}.png"), picture)
    model = f"{{family: onnx, source: '{yolo_file(folder).source}', size: 160, serve: direct}}"
    stage = f"{{kind: detect, model: {model}, objects: {{patch: {{threshold: 0.5}}}}}}"
    (folder / "red.yaml").write_text(f"stages: {{detect: {stage}}}")
    (folder / "site.yaml").write_text(SITE)
    return folder / "site.yaml"


@contextmanager
def serving(site, data_dir, log, **environment):
    port = free_port()
    arguments = "serve", "--config", site, "--port", port, "--data-dir", data_dir
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with (
        started(*arguments, log=log, before=BRISK, DRIFTLINE_TOKEN=TOKEN, **environment) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False, timeout=60
        ) as api,
    ):
        eventually(lambda: f":{port}/login" in log.read_text() or server.poll())
        assert server.poll() is None, log.read_text()
        yield server, api


def status(api, name):
    return {each["name"]: each["status"] for each in api.get("/api/destinations").json()}[name]


def watch_while_away(api, *names):
    """Frames go on being served, and none is lost, while events pile up for those destinations."""

    def frames():
        return api.get("/api/cameras").json()[0]["frames"]

    eventually(lambda: frames()["on_time"])
    before, backlogs = frames(), {name: status(api, name)["backlog"] for name in names}
    eventually(lambda: all(status(api, n)["backlog"] >= backlogs[n] + 3 for n in names))
    eventually(lambda: all(status(api, name)["state"] == "retrying" for name in names))
    eventually(lambda: frames()["on_time"] >= before["on_time"] + 10)
    assert (frames()["late"], frames()["dropped"]) == (before["late"], before["dropped"])


def keeps_arriving(arrivals):
    count = len(arrivals())
    eventually(lambda: len(arrivals()) >= count + 2)


def test_every_stored_event_arrives_through_outages_and_kill_9(data_dir, tmp_path):
    site, logs = write_site(tmp_path), [tmp_path / "first.log", tmp_path / "second.log"]
    with (
        Mosquitto(tmp_path) as broker,
        Receiver() as receiver,
        broker.subscriber("driftline/#") as heard,
    ):
        login = {"BROKER": broker.url, "BROKER_USER": USERNAME, "BROKER_PASSWORD": PASSWORD}
        environment = {"HOOK": receiver.url, "HOOK_SECRET": SECRET, **login}

        with serving(site, data_dir, logs[0], **environment) as (server, api):
            keeps_arriving(lambda: receiver.taken)
            eventually(lambda: heard.last("driftline/gate/zones/yard") == b"1")
            assert metric(api, 'driftline_events_total{camera="gate",kind="zone"}') >= 1
            with broker.stopped():
                watch_while_away(api, "broker")
                keeps_arriving(lambda: receiver.taken)
            receiver.stop()
            watch_while_away(api, "hook")
            keeps_arriving(lambda: heard.events("driftline"))

            # It dies with a request on its way, which the receiver takes and never answers.
            def take_and_kill(request):
                receiver.taken.append(request)
                server.kill()
                return []

            receiver.reply = take_and_kill
            receiver.start()
            assert server.wait(120) == -9
        before_the_kill = receiver.ids
        eventually(lambda: heard.last("driftline/available") == b"offline")

        receiver.reply = lambda _: 204
        receiver.stop()
        broker.stop()
        with serving(site, data_dir, logs[1], **environment) as (server, api):
            watch_while_away(api, "broker", "hook")
            api.patch("/api/cameras/gate", json={"paused": True}).raise_for_status()
            eventually(lambda: metric(api, "driftline_events_waiting") == 0)
            receiver.start()
            broker.start()
            eventually(lambda: metric(api, "driftline_outbox_backlog") == 0)
            assert metric(api, 'driftline_deliveries_total{destination="hook",outcome="dr') == 0
            server.terminate()
            assert server.wait(60) == 0

        with Store.open(data_dir) as store:
            stored = {event.id: event for event in store.events.page(EventFilter(), limit=10**5)}
        eventually(lambda: {each["id"] for each in heard.events("driftline")} >= stored.keys())

    assert {event.kind for event in stored.values()} >= {"object", "zone", "line"}
    assert all(request.is_signed for request in receiver.taken)
    assert before_the_kill[-1] in receiver.ids[len(before_the_kill) :]
    posted = [request.data for request in receiver.taken]
    for arrived in (posted, heard.events("driftline")):
        assert {each["id"] for each in arrived} == stored.keys()
        assert all(each["text"] == stored[each["id"]].text for each in arrived)
    assert list(dict.fromkeys(receiver.ids)) == list(
        dict.fromkeys(each["id"] for each in heard.events("driftline"))
    )
    for jpeg in (base64.b64decode(posted[0]["snapshot"]), heard.last("driftline/gate/snapshot")):
        assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape == (256, 320, 3)

    lines = [line for log in logs for line in log.read_text().splitlines() if "/login#" not in line]
    assert {"broker", "hook"} <= {json.loads(line).get("destination") for line in lines}
    for path in (*logs, *data_dir.glob("driftline.db*")):
        assert not any(s.encode() in path.read_bytes() for s in (PASSWORD, SECRET, "hush-hush"))
