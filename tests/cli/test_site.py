import inspect
import json
import socket

import httpx
import pytest

from driftline.cli.serve import serve
from driftline.cli.site import cameras_to_serve, check, import_cameras
from driftline.config.site_file import load_site
from driftline.config.site_settings import Settings
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError
from driftline.domain.layout import Layout, Line
from driftline.engine.camera_options import CameraOptions
from driftline.storage.store import Store
from tests.support.clips import pattern_clip
from tests.support.command import driftline, lines, started
from tests.support.rtsp import free_port
from tests.support.stored import stored_camera
from tests.support.waiting import eventually

PASSWORD = "hunter2 @#/%41"
SITE = """\
server:
  port: 1
storage:
  data_dir: data
defaults:
  pipeline: parking
  fps: 2
  slo_ms: 900
cameras:
  gate:
    source: rtsp://admin:${GATE_PASSWORD}@127.0.0.1:9/main
    paused: true
  park:
    source: media/park.mp4
    fps: 4
    regions: [{name: A, x: 10, y: 10, w: 50, h: 50}]
"""
MASK = (((0, 0), (1, 0), (1, 0.5)),)


@pytest.fixture
def site(tmp_path, data_dir):
    (tmp_path / "media").mkdir()
    pattern_clip(tmp_path / "media" / "park.mp4", seconds=1)
    (tmp_path / "site.yaml").write_text(SITE)
    return tmp_path / "site.yaml"


@pytest.fixture
def start(tmp_path):
    """Does to the stored cameras what `serve --config` does, and returns them by name."""

    def start_with(text, *sources):
        (tmp_path / "site.yaml").write_text(text)
        config, chosen = load_site(tmp_path / "site.yaml"), CameraOptions("traffic", 5, 500)
        store.cameras.save_all(cameras_to_serve(config, chosen, chosen.cameras(sources), store))
        return {spec.name: spec for spec in store.cameras.list()}

    with Store.open(tmp_path / "data") as store:
        start_with.store = store
        yield start_with


def test_every_setting_in_the_file_is_a_flag_of_serve():
    sections = (field.annotation for field in Settings.model_fields.values())
    keys = {key for section in sections for key in section.model_fields}
    assert "port" in keys and keys <= set(inspect.signature(serve).parameters)


def test_serve_takes_the_file_under_its_flags_and_tells_systemd(site, tmp_path):
    port, log = free_port(), tmp_path / "log"
    arguments = "serve", "--port", port, "--config", site, "--fps", 3
    address = f"@driftline-test-{port}"
    variables = {"GATE_PASSWORD": PASSWORD, "DRIFTLINE_TOKEN": "token", "NOTIFY_SOCKET": address}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address.replace("@", "\0"))
        systemd.settimeout(300)
        with started(*arguments, log=log, WATCHDOG_USEC="1000000", **variables) as server:
            eventually(lambda: server.poll() is not None or "#token=" in log.read_text())
            assert server.poll() is None, log.read_text()
            assert [systemd.recv(64) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
            url, headers = f"http://127.0.0.1:{port}/api/cameras", {"Authorization": "Bearer token"}
            cameras = httpx.get(url, headers=headers, timeout=120, trust_env=False).json()
    assert [(c["name"], c["fps"], c["slo_ms"]) for c in cameras] == [
        ("gate", 3, 900),
        ("park", 4, 900),
    ]
    assert "hunter2" not in log.read_text() + json.dumps(cameras)
    with Store.open(tmp_path / "data") as store:
        source = stored_camera(store, "gate").source
    assert source == "rtsp://admin:hunter2%20%40%23%2F%2541@127.0.0.1:9/main"


def test_run_analyses_the_files_cameras_that_are_not_paused(site, tmp_path):
    driftline("run", "--config", site, "--out", tmp_path / "out.jsonl", GATE_PASSWORD=PASSWORD)
    assert [line["camera"] for line in lines(tmp_path / "out.jsonl")] == ["park"] * 10


def test_check_shows_the_site_without_secrets_or_names_the_mistake(site, tmp_path):
    shown = driftline("check", site, GATE_PASSWORD=PASSWORD).stdout
    assert "camera gate: rtsp://admin:***@127.0.0.1:9/main, parking, 2 fps, 900 ms, paused" in shown
    assert f"camera park: {tmp_path}/media/park.mp4, parking, 4 fps" in shown
    assert not (tmp_path / "data" / "driftline.db").exists()
    with pytest.raises(ConfigError) as refusal:
        check(site)
    assert f"{site}, line 11: the environment variable GATE_PASSWORD is not" in str(refusal.value)


def test_the_file_wins_where_it_speaks_and_the_dashboard_keeps_the_rest(start):
    drawn = Layout(lines=(Line("old", (0, 0), (1, 1)),), privacy=MASK)
    gate = CameraSpec("gate", "rtsp://192.0.2.1/old", "people", 1, paused=True, layout=drawn)
    start.store.cameras.save_all([gate, CameraSpec("yard", "sample?seed=0", "people")])
    text = "cameras:\n  gate: {source: 'rtsp://192.0.2.1/new', layout: {lines: []}}\n"
    cameras = start(text)
    assert list(cameras) == ["gate", "yard"]
    assert cameras["gate"] == CameraSpec(
        "gate", "rtsp://192.0.2.1/new", "traffic", paused=True, layout=Layout(privacy=MASK)
    )
    assert list(start(text + "unlisted_cameras: remove", "sample:day")) == ["gate", "sample-day"]


def test_sample_cameras_get_streets_of_their_own_and_keep_them(start):
    first = start("cameras: {a: {source: sample}, b: {source: sample}}")
    assert [spec.source for spec in first.values()] == ["sample?seed=0", "sample?seed=1"]
    assert start("cameras: {b: {source: sample}, a: {source: sample}}") == first


def test_a_missing_file_is_a_mistake_unless_it_was_there_before(start, tmp_path):
    text = "cameras:\n  a: {source: sample}\n  b: {source: b.mp4}"
    with pytest.raises(ConfigError, match=r"site\.yaml, line 3: There is no file"):
        start(text)
    assert start.store.cameras.list() == []
    clip = pattern_clip(tmp_path / "b.mp4", seconds=0.2)
    before = start(text)
    clip.unlink()
    assert start(text) == before


def test_import_cameras_stores_all_or_none(tmp_path):
    rows, data = "Name;URL;FPS\ngate;rtsp://u:hunter2@127.0.0.1:9/a;2,5\n", tmp_path / "data"
    (path := tmp_path / "cameras.csv").write_text(rows + "yard;sample:dawn\n")
    with pytest.raises(ConfigError) as refusal:
        import_cameras(path, data_dir=data)
    assert f"{path}, line 3: There is no sample:dawn" in str(refusal.value)
    path.write_text(rows)
    said = driftline("import-cameras", path, "--data-dir", data, "--pipeline", "people").stdout
    assert said == "added gate: rtsp://u:***@127.0.0.1:9/a, people, 2.5 fps, 500 ms\n"
    with Store.open(data) as store:
        assert store.cameras.list() == [
            CameraSpec("gate", "rtsp://u:hunter2@127.0.0.1:9/a", "people", 2.5)
        ]


def test_import_cameras_reads_frigate_with_its_own_environment(tmp_path, monkeypatch, capsys):
    inputs = "{inputs: [{path: 'rtsp://u:{FRIGATE_PW}@127.0.0.1:9/a'}]}"
    path = tmp_path / "config.yml"
    path.write_text(f"mqtt: {{host: a}}\ncameras: {{gate: {{ffmpeg: {inputs}, onvif: {{a: b}}}}}}")
    data = tmp_path / "data"
    with pytest.raises(ConfigError, match=r"needs a value for FRIGATE_PW\. Set each"):
        import_cameras(path, data_dir=data)
    monkeypatch.setenv("FRIGATE_PW", "hunter2")
    import_cameras(path, data_dir=data)
    assert capsys.readouterr().out.splitlines() == [
        "added gate: rtsp://u:***@127.0.0.1:9/a, people, 5 fps, 500 ms",
        "  - These settings are not carried over: onvif.",
        "These settings are not carried over: mqtt.",
    ]
    with Store.open(data) as store:
        assert [spec.source for spec in store.cameras.list()] == ["rtsp://u:hunter2@127.0.0.1:9/a"]
