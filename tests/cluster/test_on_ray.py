"""The real commands on real Ray nodes and PostgreSQL, through one site's bad day."""

import signal
from contextlib import suppress
from dataclasses import asdict, replace

import psutil
from sqlalchemy import select

from driftline.media.pictures import decode_jpeg
from driftline.storage.lease_tables import leases
from driftline.storage.store import Store
from tests.support.command import driftline, lines
from tests.support.ray_cluster import LIMIT_S, RayCluster, kill_tree
from tests.support.ray_site import RaySite
from tests.support.tiny_models import yolo_file
from tests.support.waiting import eventually


def engines(ray, node):
    found = []
    for process in ray.processes(node):
        with suppress(psutil.Error):
            found += [process] if "EngineActor" in " ".join(process.cmdline()) else []
    return found


def taught_by(model):
    return model["versions"][0]["people_labels"]


def holders(url, folder):
    with Store.join(folder, url, lambda _: None) as store, store.database.read() as connection:
        return {row.camera: (row.node, row.epoch) for row in connection.execute(select(leases))}


def skip_rest_of_lease(camera, url, folder):
    node, _ = holders(url, folder)[camera]
    with Store.join(folder, url, lambda _: None) as store:
        store.leases.renew(node, -1)


def snapshot(client, camera):
    """None for the blank that stands in when a node is slow to send it."""
    reply = client.get(f"/api/cameras/{camera}/snapshot?boxes=false")
    picture = decode_jpeg(reply.content) if reply.is_success else None
    return picture.shape if picture is not None and picture.mean() > 50 else None


def test_a_site_keeps_serving_through_the_loss_of_any_node(
    data_dir, tmp_path, postgres, park, bays
):
    url, pipeline = postgres.database(migrated=True), tmp_path / "own.yaml"
    model = f"{{family: onnx, source: '{yolo_file(tmp_path).source}', size: 160, serve: student}}"
    pipeline.write_text(f"stages: {{find: {{kind: detect, model: {model}, objects: {{patch: }}}}}}")
    with Store.open(data_dir, url) as store:
        north, south = bays("north", store), bays("south", store)
        learner = replace(north, name="learner", source="sample:day", pipeline=str(pipeline))
        store.cameras.save(north)
        store.cameras.save(replace(learner, regions=(), paused=True))
    shared = "--data-dir", data_dir, "--database-url", url

    # Longer than the default, so that a slow machine loses no node but those meant to be lost.
    with RayCluster(DRIFTLINE_LEASE_S="15") as ray, ray.client() as client:
        site = RaySite(ray, client, (*shared, "--media-dir", park.frames.parent))
        ray.add_node("a")
        site.start()
        ray.wait_for("a")
        site.serves("north", "a")
        with client.stream("GET", "/api/results?camera=north") as stream:
            line = next(each for each in stream.iter_lines() if each.startswith("data: "))
        assert line.startswith('data: {"camera": "north", "frame": ')

        # A node that joins later gets the next camera, and its GPU the teacher's work.
        ray.add_node("b", gpus=1)
        eventually(lambda: site.node("b").get("state") == "up", LIMIT_S)
        body = {key: asdict(south)[key] for key in ("name", "source", "pipeline", "regions", "fps")}
        refusal = client.post("/api/cameras", json=body | {"fps": 60, "slo_ms": 1})
        assert refusal.status_code == 409 and "No node has room" in refusal.json()["detail"]
        assert client.post("/api/cameras", json=body | {"slo_ms": 20_000}).json()["node"] == "b"
        site.serves("south", "b")
        assert client.patch("/api/cameras/learner", json={"paused": False}).json()["node"] == "a"
        eventually(lambda: site.node("b")["tutored"] and site.node("a")["tutor"] == "b", LIMIT_S)
        assert client.delete("/api/cameras/learner").status_code == 204

        assert eventually(lambda: snapshot(client, "south"), LIMIT_S) == (80, 640, 3)
        eventually(lambda: {each["node"] for each in site.get("partitions")} == {"a", "b"})
        eventually(lambda: 'driftline_node_up{node="b"} 1' in client.get("/metrics").text)

        # A killed node's camera goes on with its model, and learns what was answered meanwhile.
        questions, before = site.questions("north"), site.model("north")
        ray.kill("a")
        site.answer(questions)
        skip_rest_of_lease("north", url, data_dir)  # The frozen node's runs out by itself.
        site.serves("north", "b")
        after = site.model("north")
        assert after["model"] == before["model"]
        assert after["versions"][-1] | {"state": ""} == before["versions"][-1] | {"state": ""}
        assert taught_by(after) > taught_by(before)

        # A frozen node loses its cameras, and comes back without them.
        ray.add_node("a")
        eventually(lambda: site.node("a")["state"] == "up", LIMIT_S)
        questions, before = site.questions("south"), site.model("south")
        (zombie,) = engines(ray, "b")
        ray.freeze("b")
        site.answer(questions)
        site.serves("north", "a")
        site.serves("south", "a")
        held = holders(url, data_dir)
        ray.thaw("b")
        eventually(lambda: zombie not in engines(ray, "b"), LIMIT_S)
        eventually(lambda: ray.keep_running("b") or site.node("b")["state"] == "up", LIMIT_S)
        assert site.node("b")["cameras"] == []
        assert taught_by(site.model("south")) > taught_by(before)

        # The nodes outlive a head that crashes, and the next head finds them.
        kill_tree(site.head)
        site.start()
        site.serves("north", "a")
        assert holders(url, data_dir) == held
        assert {id: site.get(f"samples/{id}")["label"] for id in site.labels} == site.labels

        (server,) = site.head.children()
        server.send_signal(signal.SIGTERM)
        assert site.head.wait(LIMIT_S) == 0
        assert {node for node, _ in holders(url, data_dir).values()} == {None}
        eventually(lambda: not engines(ray, "a") and not engines(ray, "b"), LIMIT_S)
        assert "Traceback" not in ray.log("head"), ray.log("head")

        out, video = tmp_path / "out.jsonl", tmp_path / "boxes.mp4"
        run = ray.driftline(
            *("run", "run", park.frames, "--pipeline", "parking", "--out", out, "--video", video),
            *("--regions", park.truth_csv, "--start-labels", park.start_csv, *shared),
            *("--events", tmp_path / "events.jsonl"),
        )
        assert run.wait(LIMIT_S) == 0, ray.log("run")
    assert {each["kind"] for each in lines(tmp_path / "events.jsonl")} == {"region"}
    served = [[o["attributes"]["occupancy"]["label"] for o in x["objects"]] for x in lines(out)]
    assert served == park.labels
    assert video.read_bytes()[4:8] == b"ftyp"


def test_without_the_flag_ray_is_never_imported(data_dir, tmp_path, park):
    done = driftline(
        *("run", park.frames, "--pipeline", "parking", "--regions", park.truth_csv),
        *("--out", tmp_path / "out.jsonl", "--data-dir", data_dir),
        PYTHONPROFILEIMPORTTIME="1",
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "driftline.cli.serve" in imported and "driftline.engine.engine" in imported
    assert not {"ray", "driftline.cluster"} & imported
