from dataclasses import replace

import onnx
import pytest

from driftline.cli.site import cameras_to_serve, check
from driftline.cli.site_faults import warn_of_filters
from driftline.config.site_file import load_site
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError
from driftline.domain.hours import DAYS, Period
from driftline.domain.layout import Layout, Zone
from driftline.engine.camera_options import CameraOptions
from driftline.storage.store import Store

SITE = """\
storage: {data_dir: data}
cameras:
  gate:
    source: sample
    pipeline: traffic
    layout: {zones: [{name: yard, points: [[0, 0], [1, 0], [1, 1]]}]}
  door: {source: sample, pipeline: people}
destinations:
  - {name: phone, url: 'ntfy://127.0.0.1/hush', %s}
"""
PORCH = Layout(zones=(Zone("porch", ((0, 0), (1, 0), (1, 1))),))


@pytest.fixture
def site(tmp_path):
    def write(keys, more=""):
        (tmp_path / "site.yaml").write_text(SITE % keys + more)
        return tmp_path / "site.yaml"

    return write


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("cameras: [gaet]", "no camera named 'gaet'. Did you mean 'gate'?"),
        ("places: [yard, dock]", "a zone, line or region named 'dock'"),
        ("cameras: [door], places: [yard]", "a zone, line or region named 'yard'"),
        ("labels: [deer]", "None of its cameras reports 'deer'"),
        ("cameras: [gate], labels: [person]", "None of its cameras reports 'person'"),
        ("labels: [person], places: [yard]", "No event can pass"),
        ("kinds: [line]", "its kinds need a line"),
        ("kinds: [dwell]", "a zone with a time for staying"),
        ("kinds: [object], labels: [offline]", "No event can pass"),
        ("kinds: [object], places: [yard]", "None of its kinds of event has these places"),
        ("kinds: [health], labels: [truck]", "None of its kinds of event has these labels"),
        ("min_size: 0.5, max_size: 0.1", "No object would pass"),
        ("hours: {start: '22:00', end: '22:00'}", "start and end at 22:00"),
        ("hours: {days: []}", "on no day"),
        ("hours: {days: [funday]}", "'funday' is not a day"),
        ("hours: {start: 1320}", "'1320' is not a time of day"),
        ("hours: 10pm-6am", "24-hour clock"),
        ("hours: nights", "Write it as 22:00-06:00"),
    ],
)
def test_check_refuses_a_filter_that_can_never_match(site, keys, cause):
    with pytest.raises(ConfigError, match=r"site\.yaml, line 9") as refusal:
        check(site(keys))
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    "keys",
    [
        "labels: [Truck, person]",
        "kinds: [zone, health], labels: [truck], places: [Yard]",
        "labels: [offline]",
        "kinds: [drift]",
    ],
)
def test_check_takes_a_filter_that_can_match_and_shows_no_secret(site, keys, capsys):
    check(site(keys))
    assert "destination phone: ntfy://127.0.0.1\n" in capsys.readouterr().out


def test_hours_and_the_site_s_clock_are_read_as_they_are_written(site):
    more = (
        "  - name: b\n    url: ntfy://hush\n    hours:\n      - start: 22:00\n        end: 6:30\n"
    )
    more += "      - days: Sat-Mon\nserver: {time_zone: europe/paris, public_url: 'http://a.test/'}"
    config = load_site(site("hours: 22:00 – 06:30", more))
    night = Period(DAYS, "22:00", "06:30")
    hours = [each.rules.hours for each in config.destinations]
    assert hours == [(night,), (night, Period(("mon", "sat", "sun")))]
    flags = config.flags
    assert (flags["time_zone"], flags["public_url"]) == ("Europe/Paris", "http://a.test")


def test_check_knows_what_was_set_up_in_the_dashboard_while_the_server_runs(site, tmp_path):
    keys = "cameras: [shed, door], places: [porch], labels: [person]"
    with pytest.raises(ConfigError, match="give `check` the server's --data-dir"):
        check(site(keys))
    with Store.open(tmp_path / "data") as store:
        door = CameraSpec("door", "sample", "people", layout=PORCH)
        store.cameras.save_all([door, CameraSpec("shed", "sample", "traffic")])
        check(site(keys))
        with pytest.raises(ConfigError, match="no camera named 'shed'"):
            check(site(keys, "unlisted_cameras: remove"))


def test_check_only_warns_where_it_cannot_see_the_dashboard_s_cameras(site, monkeypatch, caplog):
    monkeypatch.setenv("DRIFTLINE_DATABASE_URL", "postgresql://127.0.0.1:9/absent")
    check(site("cameras: [shed]"))
    assert "Unless the dashboard has it" in caplog.text and "'shed'" in caplog.text


def test_check_refuses_an_object_that_the_model_lacks_or_a_zone_cannot_see(site, tmp_path):
    stage = "{kind: detect, model: detr-resnet-50, objects: {person: {}, deer: {}}}"
    (tmp_path / "wild.yaml").write_text(f"stages: {{detect: {stage}}}")
    path = site("enabled: true")
    text = path.read_text()
    path.write_text(text.replace("people", "wild.yaml"))
    with pytest.raises(ConfigError, match=r"line 7.*'deer', which the model detr-resnet-50 does"):
        check(path)
    path.write_text(text.replace("name: yard,", "name: yard, labels: [person],"))
    with pytest.raises(ConfigError, match="'yard' counts what this camera never reports"):
        check(path)


@pytest.mark.parametrize("source", ["./own", "own.onnx"])
def test_check_reads_the_classes_of_a_model_of_one_s_own(site, tmp_path, source):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "config.json").write_text('{"id2label": {"0": "deer"}}')
    names = onnx.StringStringEntryProto(key="names", value="{0: 'deer'}")
    onnx.save(onnx.ModelProto(metadata_props=[names]), tmp_path / "own.onnx")
    path = site("enabled: true", "defaults: {pipeline: wild.yaml}")
    stages = "stages: {detect: {kind: detect, model: {source: %s}, objects: {%s: {}}}}"
    (tmp_path / "wild.yaml").write_text(stages % (source, "deer"))
    check(path)
    (tmp_path / "wild.yaml").write_text(stages % (source, "person"))
    with pytest.raises(ConfigError, match=r"'person', which the model .* its classes: deer"):
        check(path)


def test_serve_only_warns_and_a_known_destination_keeps_its_strict_filters(site, tmp_path, caplog):
    config = load_site(site("cameras: [gate, gone], kinds: [zone, health], places: [yard]"))
    (declared,) = config.destinations
    with Store.open(tmp_path / "data") as store:
        store.destinations.save(
            replace(declared, rules=replace(declared.rules, strict_filters=True))
        )
        specs = cameras_to_serve(config, CameraOptions("traffic", 5, 500), [], store)
        store.destinations.declare(config.destinations)
        warn_of_filters(specs, store)
        ((stored, _),) = store.destinations.list()
    assert "Destination 'phone': There is no camera named 'gone'" in caplog.text
    assert stored.rules.sent_kinds == ("zone",)
