"""What a user does with one engine, through one server that has two."""

import base64
import json
from contextlib import contextmanager
from itertools import islice, pairwise

import numpy as np
import pytest

from driftline.media.pictures import decode_jpeg, encode_jpeg
from driftline.outputs.traces.reader import read_traces
from tests.support.clip_site import played
from tests.support.command import driftline
from tests.support.served import data_folder, metric, pictures
from tests.support.two_engines import two_engines
from tests.support.waiting import eventually

CAMERAS = "north", "south"
GATE = [96, 40, 224, 140]
STATE_FRAMES = 10
"""Five seconds, which is long enough for a change of state to be an event."""


def view(state, seed=0):
    """A yard whose gate has red bars while it is closed."""
    pixels = np.random.default_rng(seed).integers(110, 130, (180, 320, 3), np.uint8)
    if state == "closed":
        for left in range(GATE[0], GATE[2], 16):
            pixels[GATE[1] : GATE[3], left : left + 10] = 220, 20, 20
    return pixels


def state_in(pixels):
    return "closed" if (pixels[..., 0].astype(int) - pixels[..., 2] > 150).mean() > 0.05 else "open"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("features")


@pytest.fixture(scope="module")
def site(folder, model_cache):
    for camera in CAMERAS:
        (folder / camera).mkdir()
        for index, state in enumerate(["open"] * STATE_FRAMES + ["closed"] * STATE_FRAMES):
            (folder / camera / f"{index:02}.jpg").write_bytes(encode_jpeg(view(state, index)))
    sources = [folder / camera for camera in CAMERAS]
    flags = "--pipeline", "parking", "--fps", 2, "--slo-ms", 20_000
    tracing = "--trace-file", folder / "trace.json", "--trace-rate", 1
    with two_engines(data_folder(folder, model_cache), *sources, *flags, *tracing) as running:
        assert {running.serves(camera) for camera in CAMERAS} == {"1", "2"}
        yield running


def teach(site, camera, state):
    """From the camera's live picture, once that shows the state."""

    def held():
        picture = site.client.post(f"/api/cameras/{camera}/pictures", json={}).json()
        shown = decode_jpeg(base64.b64decode(picture["image"].partition(",")[2]))
        return state_in(shown) == state and picture["id"]

    body = {"picture": eventually(held), "box": GATE, "kind": "state", "region": "gate"}
    reply = site.client.post(f"/api/cameras/{camera}/examples", json={**body, "name": state})
    return reply.raise_for_status().json()["samples"][0]


@pytest.fixture(scope="module")
def taught(site):
    """Each engine is shown one state, so that neither knows both without the other's example."""
    return {"open": teach(site, "north", "open"), "closed": teach(site, "south", "closed")}


def infer(site, camera, jpeg):
    data = [base64.b64encode(jpeg).decode()]
    inputs = [{"name": "image", "datatype": "BYTES", "shape": [1], "data": data}]
    return site.client.post(f"/v2/models/camera.{camera}/infer", json={"inputs": inputs})


def says(site, camera, state):
    """What that camera's own model makes of a picture of the gate in this state."""
    outputs = infer(site, camera, encode_jpeg(view(state, 99))).raise_for_status().json()["outputs"]
    (result,) = (json.loads(each["data"][0]) for each in outputs if each["name"] == "result")
    return [each["label"] for found in result["objects"] for each in found["attributes"].values()]


def knows_both(site, camera):
    return [says(site, camera, state) for state in ("open", "closed")] == [["open"], ["closed"]]


@contextmanager
def results(site, **params):
    with site.client.stream("GET", "/api/results", params=params) as stream:
        yield (json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: "))


def test_a_lesson_reaches_both_engines_and_each_cameras_model_answers_clients(site, taught):
    for camera in CAMERAS:
        eventually(lambda camera=camera: knows_both(site, camera))
    index = site.client.post("/v2/repository/index").json()
    assert {"camera.north", "camera.south"} <= {each["name"] for each in index}
    refused = infer(site, "south", b"P6 1 1 255 \xff\x00\x00")
    assert (refused.status_code, "no JPEG or PNG" in refused.text) == (400, True)
    assert infer(site, "east", b"").status_code == 404
    (stats,) = site.client.get("/v2/models/camera.south/stats").json()["model_stats"]
    assert stats["inference_stats"]["fail"]["count"] == 1
    assert stats["inference_stats"]["compute_infer"]["ns"] > 0


def test_one_trace_file_has_both_engines_frames_and_the_clients_calls(site, taught, folder):
    eventually(lambda: knows_both(site, "south"))

    def complete():
        found = read_traces(folder / "trace.json")
        stages = found.stages()
        roots = {
            root.details.get("camera", root.model): root
            for root in stages.get(None, ())
            if any(stage.model == "gate" for stage in family(stages, root))
        }
        return {*CAMERAS, "camera.south"} <= roots.keys() and (found, roots)

    def family(stages, trace):
        return [x for stage in stages.get(trace.id, ()) for x in (stage, *family(stages, stage))]

    found, roots = eventually(complete)
    for name, camera in (("north", "north"), ("south", "south"), ("camera.south", "south")):
        for stage in family(found.stages(), roots[name]):
            assert stage.details["partition"].startswith(site.camera(camera)["node"] + "/")
            assert roots[name].start_ns <= stage.start_ns <= stage.end_ns <= roots[name].end_ns
    assert {run.partition.partition("/")[0] for run in found.runs} == {"1", "2"}
    assert [path.name for path in folder.glob("trace*")] == ["trace.json"]
    assert "Summary for camera.south" in driftline("trace", folder / "trace.json").stdout


def test_results_reach_a_reader_in_order_and_latency_is_counted_without_one(site):
    counted = 'driftline_frame_latency_seconds_count{camera="south"}'
    before = metric(site.client, counted)
    eventually(lambda: metric(site.client, counted) > before)
    assert metric(site.client, 'driftline_engine_cpu_seconds_total{node="2"}') > 0
    with results(site, camera="north") as one, results(site) as every:
        lines = list(islice(one, 3))
        assert next(line for line in every if line["camera"] == "south")
    assert {line["camera"] for line in lines} == {"north"}
    assert [b["frame"] - a["frame"] for a, b in pairwise(lines)] == [1, 1]


def test_a_changed_label_and_an_import_are_learned_on_the_other_engine(site, taught):
    def label(sample, name):
        site.client.put(f"/api/samples/{sample}/label", json={"label": name}).raise_for_status()

    label(taught["open"], "closed")
    label(taught["closed"], "open")
    for camera in CAMERAS:
        eventually(lambda camera=camera: says(site, camera, "closed") == ["open"])
    label(taught["open"], "open")
    label(taught["closed"], "closed")
    eventually(lambda: knows_both(site, "north"))
    exported = site.client.get("/api/cameras/north/labels?format=folders").content
    imported = site.client.post("/api/cameras/south/labels", content=exported)
    assert imported.json()["imported"] == 1


def test_live_video_shows_each_frame_and_a_mask_holds_once_it_is_saved(site):
    path = "/api/cameras/south"
    left = [[0, 0], [0.25, 0], [0.25, 1], [0, 1]]
    with site.client.stream("GET", f"{path}/mjpeg") as stream:
        shown = [decode_jpeg(jpeg) for jpeg in islice(pictures(stream), 4)]
    assert {pixels.shape for pixels in shown} == {(540, 960, 3)}
    assert min(pixels[:, :200].mean() for pixels in shown) > 100
    assert not any(np.array_equal(a, b) for a, b in pairwise(shown))

    site.client.patch(path, json={"layout": {"privacy": [left]}}).raise_for_status()
    snapshot = eventually(lambda: site.client.get(f"{path}/snapshot?size=960").content)
    with site.client.stream("GET", f"{path}/mjpeg") as stream:
        for jpeg in (snapshot, next(pictures(stream))):
            assert decode_jpeg(jpeg)[:, :200].max() < 16 < decode_jpeg(jpeg)[:, 800:].mean()


def test_a_change_of_state_is_an_event_with_a_clip(site, taught):
    def clip_of(camera):
        for event in site.get(f"events?camera={camera}&kind=region")["events"]:
            if (reply := site.client.get(f"/api/events/{event['id']}/clip")).is_success:
                return reply.content
        return None

    for camera in CAMERAS:
        _, shown = played(eventually(lambda camera=camera: clip_of(camera)))
        assert set(map(state_in, shown)) == {"open", "closed"}
    eventually(lambda: metric(site.client, "driftline_clips_written_total") >= 2)
