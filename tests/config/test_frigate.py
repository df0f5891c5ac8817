import json
from pathlib import Path
from urllib.parse import unquote

import pytest
import yaml

from driftline.config.camera_file import read_cameras
from driftline.config.camera_pipeline import camera_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError
from driftline.domain.layout import Zone
from driftline.media.credentials import split_address

CONFIG = """\
mqtt: {host: 192.0.2.2, password: hunter2}
go2rtc:
  streams:
    drive:
      - ffmpeg:drive#audio=opus
      - rtsp://me:p%40ss@192.0.2.10/main#backchannel=0
    drive_sub: ffmpeg:http://192.0.2.10/flv?user=me&password={FRIGATE_PW}#video=copy#audio=copy
detect: {width: 640, height: 480, fps: 4}
objects:
  track: [person, car, dog, package]
cameras:
  drive: &drive
    ffmpeg:
      inputs:
        - path: rtsp://127.0.0.1:8554/drive?video=copy
          input_args: preset-rtsp-restream
          roles: [record]
        - path: rtsp://localhost:8554/drive_sub
          roles: [audio, detect]
    motion: {mask: "0,0,1,0,1,1", threshold: 30}
    onvif: {password: hunter2}
    zones:
      steps:
        coordinates: 0,240,320,240,320,480
        objects: [person, car]
        loitering_time: 20
        inertia: 3
  shed:
    <<: *drive
    enabled: false
    detect: {fps: 2}
    objects: {track: [person]}
    record: {enabled: false}
    zones:
version: 0.16-0
"""
DIRECT = "rtsp://192.0.2.10/a"
HALF = "0,0,0.5,0,0.5,0.5"
HALF_POINTS = ((0, 0), (0.5, 0), (0.5, 0.5))
OTHER = "1,1,0.5,1,0.5,0.5"


def read(config, name="config.yml", **variables):
    text = config if isinstance(config, str) else json.dumps(config)
    return read_cameras(Path(name), text.encode(), variables)


def one(site=None, path=DIRECT, **camera):
    """The entry of a lone camera."""
    cameras = {"gate": {"ffmpeg": {"inputs": [{"path": path}]}, **camera}}
    (entry,) = read({"cameras": cameras, **(site or {})}).entries
    return entry


def notes(entry):
    return " ".join(entry.notes)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.yml", CONFIG),
        ("cameras.csv", CONFIG),
        ("config.json", json.dumps(yaml.safe_load(CONFIG), indent="\t")),
        ("config.txt", json.dumps(yaml.safe_load(CONFIG), indent="\t")),
    ],
    ids=["yaml", "unnamed", "json", "json as text"],
)
def test_cameras_get_their_own_addresses_their_settings_and_what_they_inherit(name, text):
    drive, shed = read(text, name, FRIGATE_PW="a!b").entries
    assert drive.source == shed.source == "http://192.0.2.10/flv?user=me&password=a!b"
    assert drive.clip_source == "rtsp://me:p%40ss@192.0.2.10/main"
    looks_for = ("person", "vehicle", "dog")
    assert drive.settings == {"pipeline": "general", "looks_for": looks_for, "fps": 4}
    steps = Zone("steps", ((0, 0.5), (0.5, 0.5), (0.5, 1)), ("person", "vehicle"), 20)
    assert (drive.layout, shed.layout) == ({"zones": (steps,)}, {})
    off = {"paused": True, "clips": False}
    assert shed.settings == {"pipeline": "people", "looks_for": None, "fps": 2, **off}


def test_what_is_not_carried_over_is_named_without_its_value():
    listed = read(CONFIG, FRIGATE_PW="hunter2")
    drive, shed = map(notes, listed.entries)
    assert listed.left_out == ("These settings are not carried over: mqtt.",)
    assert "ffmpeg.inputs.input_args, motion.threshold, onvif, zones.steps.inertia." in drive
    assert "does not look for package" in drive
    assert "switched off in Frigate" in shed
    assert "hunter2" not in drive + repr(listed)


def test_a_variable_comes_from_the_caller_or_the_file_and_never_the_environment(monkeypatch):
    monkeypatch.setenv("FRIGATE_PW", "the server's")
    listed = read(CONFIG)
    assert (listed.entries, listed.missing_variables) == ((), ("FRIGATE_PW",))
    with pytest.raises(ConfigError, match="needs a value for FRIGATE_PW"):
        listed.check_complete("")
    own = read(CONFIG + "environment_vars: {FRIGATE_PW: '{FRIGATE_PW}x'}", FRIGATE_PW="given")
    assert own.entries[0].source.endswith("password={FRIGATE_PW}x")


@pytest.mark.parametrize(
    ("written", "site", "password", "is_noted"),
    [
        ("p@ss/#?:+", {}, "p@ss/#?:+", False),
        ("100%", {}, "100%", False),
        ("a{{b}}", {}, "a{b}", False),
        ("p%40ss", {"version": "0.14"}, "p%40ss", True),
        ("p%40ss", {}, "p@ss", True),
    ],
)
def test_an_inputs_password_is_read_as_frigate_reads_it(written, site, password, is_noted):
    entry = one(site, f"rtsp://me:{written}@192.0.2.10/a")
    address = split_address(entry.source)
    assert (unquote(address.login), address.host) == (f"me:{password}", "192.0.2.10")
    assert ("holds a %" in notes(entry)) == is_noted


@pytest.mark.parametrize(
    ("host", "streams", "source"),
    [
        ("192.0.2.2:8554", {"a": DIRECT}, DIRECT),
        ("{FRIGATE_HOST}:8554", {"a": DIRECT}, DIRECT),
        ("127.0.0.1:8554", {"a": "ffmpeg:b#video=h264#hardware", "b": [DIRECT]}, DIRECT),
        ("127.0.0.1:8554", {"a": "rtsp://127.0.0.1:8554/b?video", "b": DIRECT}, DIRECT),
        ("127.0.0.1:8554", {"a": [f"{DIRECT}b#media=audio", DIRECT]}, DIRECT),
        ("127.0.0.1:8554", {"a": "rtspx://192.0.2.1:7441/k"}, "rtsps://192.0.2.1:7441/k"),
        ("192.0.2.3:554", {"a": DIRECT}, "rtsp://192.0.2.3:554/a"),
        ("127.0.0.1:8554", {"a": "tapo://{FRIGATE_UNASKED}@192.0.2.10"}, None),
        ("127.0.0.1:8554", {"a": f"ffmpeg:{DIRECT}#video=h264#rotate=90"}, None),
        ("127.0.0.1:8554", {"a": "ffmpeg:b", "b": "ffmpeg:a"}, None),
        ("127.0.0.1:8554", {"a": None}, None),
        ("127.0.0.1:8554", {}, None),
    ],
)
def test_a_restream_is_followed_to_its_camera_or_else_kept_with_a_warning(host, streams, source):
    path = f"rtsp://{host}/a"
    entry = one({"go2rtc": {"streams": streams}}, path)
    assert (entry.source, entry.clip_source) == (source or path, None)
    assert ("still reads the restream 'a'" in notes(entry)) == (source is None)


@pytest.mark.parametrize("path", ["/media/frigate/a.mp4", "udp://192.0.2.1", "rtsp://*:*@a/b"])
def test_a_camera_that_cannot_be_read_is_named_and_the_rest_go_on(path):
    cameras = {name: {"ffmpeg": {"inputs": [{"path": name}]}} for name in (path, DIRECT)}
    listed = read({"cameras": cameras})
    assert [entry.source for entry in listed.entries] == [DIRECT]
    assert f"The camera {path!r} is left out" in listed.left_out[0]


@pytest.mark.parametrize(
    ("track", "labels"),
    [
        (None, ("person",)),
        (["license_plate"], ("person",)),
        (["truck", "car", "motorcycle"], ("vehicle",)),
        (["cell phone", "Bus", "bicycle", "cat"], ("bicycle", "bus", "cat", "cell phone")),
    ],
)
def test_tracked_objects_become_what_the_cameras_detector_reports(track, labels):
    entry = one(objects={"track": track})
    assert camera_pipeline(CameraSpec("gate", DIRECT, **entry.settings)).detect.labels == labels


@pytest.mark.parametrize(
    "mask",
    [
        HALF,
        [HALF],
        HALF.split(","),
        "0,0,320,0,320,240",
        "-0.002,0,0.5,-0.001,0.5,0.5",
        {"a": {"coordinates": HALF}, "b": {"coordinates": OTHER, "enabled": False}},
        {"a": {"coordinates": ["0,0", "320,0", "320,240"]}},
    ],
)
def test_an_object_mask_reads_the_same_in_every_form(mask):
    entry = one({"detect": {"width": 640, "height": 480}}, objects={"mask": mask})
    assert entry.layout == {"ignore": (HALF_POINTS,)}


def test_a_cameras_masks_replace_the_sites_unless_both_have_names():
    assert len(one({"objects": {"mask": OTHER}}, objects={"mask": HALF}).layout["ignore"]) == 1
    site = {"mask": {"a": {"coordinates": HALF}, "b": {"coordinates": OTHER}}}
    entry = one({"objects": site}, objects={"mask": {"b": {"enabled": False}}})
    assert entry.layout == {"ignore": (HALF_POINTS,)}


def test_no_mask_hides_a_person_whom_frigate_would_report():
    filters = {"car": {"mask": [HALF, OTHER]}, "person": {"mask": HALF}, "cat": {"mask": OTHER}}
    entry = one(objects={"track": ["person", "car"], "filters": filters}, motion={"mask": OTHER})
    assert entry.layout == {"ignore": (HALF_POINTS,)}
    for named in ("A mask for car alone is left out", "mask for cat", "motion masks are left out"):
        assert named in notes(entry)
    assert "mask for person" not in notes(entry)


@pytest.mark.parametrize(
    ("zone", "camera", "cause"),
    [
        ({"coordinates": "0,0,320,0,320,240"}, {}, "does not say of what size"),
        ({"coordinates": "0,0,900,0,320,240"}, {"width": 640, "height": 480}, "reaches outside"),
        ({"coordinates": "0,0,0.5,0,0.5"}, {}, "not pairs of numbers"),
        ({"coordinates": "nan,0,0.5,0,0.5,1"}, {}, "not pairs of numbers"),
        ({"coordinates": "0,0,0.5,0,1,0"}, {}, "encloses nothing"),
        ({"coordinates": HALF, "objects": "package"}, {}, "counts only package"),
        ({"coordinates": HALF, "enabled": False}, {}, "switched off"),
    ],
)
def test_a_zone_that_cannot_be_carried_over_is_named_and_the_rest_are_kept(zone, camera, cause):
    entry = one(zones={"bad": zone, "good": {"coordinates": HALF}}, **camera)
    assert entry.layout == {"zones": (Zone("good", HALF_POINTS),)}
    (note,) = entry.notes
    assert note.startswith("The zone 'bad' is left out. ")
    assert cause in note


def test_shapes_that_were_drawn_on_a_turned_picture_are_left_out():
    site = {"ffmpeg": {"output_args": {"detect": "-vf transpose=1 -f rawvideo"}}}
    entry = one(site, objects={"mask": HALF})
    assert entry.layout == {}
    assert "turns or crops" in notes(entry)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONFIG.replace("fps: 2", "fps: fast"), "config.yml, line 31: cameras.shed.detect.fps: "),
        ("mqtt: {host: a}", "it has no `cameras:`"),
        ("cameras: {gate: {source: sample}}", "serve --config"),
    ],
    ids=["a word for a number", "no cameras", "a site file"],
)
def test_a_mistake_has_its_line_and_cause(text, message):
    with pytest.raises(ConfigError) as caught:
        read(text)
    assert message in str(caught.value)
