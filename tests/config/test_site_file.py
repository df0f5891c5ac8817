from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.config.site_file import load_site
from driftline.config.variables import expand
from driftline.domain.cameras import Region
from driftline.domain.errors import ConfigError
from driftline.media.sources import parse_source

AWKWARD = ["p@#/?%+ x", "p%40ss", "a: [b, {c}] # d", "null", "007", " x ", "${OTHER}", "é'\"\\\n"]
SITE = """\
server:
  port: 9000
  media_dir: clips
storage:
  data_dir: ../data
defaults:
  fps: 2
cameras:
  Café:
    source: rtsp://192.0.2.1/main
    slo_ms: 250
    regions: [{name: '01', x: 1, y: 2, w: 30, h: 40}]
    layout:
      frame_size: [200, 100]
      lines: [{name: door, start: [50, 0], end: [50, 100]}]
destinations:
  - name: broker
    url: mqtt://192.0.2.2
"""


@pytest.mark.parametrize(
    "saved",
    [
        SITE,
        SITE.encode("utf-8-sig"),
        SITE.replace("\n", " \r\n\r\n").encode("utf-16"),
        SITE.replace("data_dir", "Data-Dir").replace("cameras", "CAMERAS"),
        SITE.replace("\n  ", "\n\xa0 ").replace("port: ", "port:\xa0"),
        SITE.replace("  Café:\n", "  - name: Cafe\u0301\n"),
    ],
)
def test_a_site_reads_the_same_however_it_was_saved(write, saved):
    path = write("etc/site.yaml", saved)
    site = load_site(path)
    folders = {"media_dir": [path.parent / "clips"], "data_dir": path.parent / "../data"}
    assert site.flags == {"port": 9000, "fps": 2, **folders}
    [camera] = site.cameras
    assert (camera.name, camera.source) == ("Café", "rtsp://192.0.2.1/main")
    assert camera.settings == {"slo_ms": 250, "regions": (Region("01", (1, 2, 31, 42)),)}
    assert list(camera.layout) == ["lines"]
    assert camera.layout["lines"][0].end == (0.25, 1)
    assert [destination.name for destination in site.destinations] == ["broker"]


def test_regions_may_be_in_a_file_beside_it(write):
    write("etc/bays.csv", "bay;x;y;w;h\nA;0;0;10;20")
    site = load_site(write("etc/site.yaml", "cameras: {park: {source: sample, regions: bays.csv}}"))
    assert site.cameras[0].settings["regions"] == (Region("A", (0, 0, 10, 20)),)


@pytest.mark.parametrize("secret", AWKWARD)
def test_a_variable_is_text_whatever_it_holds(write, secret):
    text = "cameras:\n  a:\n    source: rtsp://192.0.2.1\n    password: ${PW}"
    site = load_site(write("site.yaml", text), {"PW": secret, "OTHER": "no"})
    assert site.cameras[0].password == secret
    assert "password" not in repr(site.cameras).replace(str(site.path), "")


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), min_size=1))
def test_in_an_address_a_secret_is_encoded_exactly_once(secret):
    variables = {"PW": secret, "HOST": "192.0.2.1:81", "LOGIN": f"admin:{secret}"}
    for login in ("admin:${PW}", "${LOGIN}"):
        typed = expand(f"http://{login}@${{HOST}}/a?n=1&pwd=${{PW}}", variables)
        url = urlsplit(parse_source(typed).location)
        assert (url.username, unquote(url.password), url.port) == ("admin", secret, 81)
        assert parse_qs(url.query) == {"n": ["1"], "pwd": [secret]}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("${URL}", "rtsp://a:b%40@192.0.2.1/c?d=e"),
        ("${UNSET:-8080}", "8080"),
        ("${EMPTY:-}", None),
        ("$${URL} costs $5 or $$6", "${URL} costs $5 or $$6"),
    ],
)
def test_whole_addresses_defaults_and_plain_dollars(template, expected):
    assert expand(template, {"URL": "rtsp://a:b%40@192.0.2.1/c?d=e", "EMPTY": ""}) == expected


MISTAKES = {
    "line 2: the environment variable PORT is not set": SITE.replace("9000", "${PORT}"),
    "line 2: the environment variable EMPTY is empty": SITE.replace("9000", "${EMPTY}"),
    "line 2: `${` starts no variable": SITE.replace("9000", "hunter2${"),
    "line 2: server.port: this should be a valid integer": SITE.replace("9000", "${PW}"),
    "line 2: server.prot: unknown key 'prot'. Did you mean 'port'?": SITE.replace("port", "prot"),
    "line 7: defaults.pipeline: There is no pipeline": SITE.replace("fps: 2", "pipeline: trafic"),
    "line 11: cameras.Café.slo_ms: this should be greater": SITE.replace("250", "0"),
    "line 9: cameras.Café: the key 'source' is missing": SITE.replace("source", "username"),
    "line 12: cameras.Café.regions: The region '01' lies": SITE.replace("x: 1", "x: -99"),
    "line 13: cameras.Café.layout: The line 'door' has a point": SITE.replace("100]}", "101]}"),
    "line 18: destinations[0].url": SITE.replace("mqtt:", "ftp:"),
    "line 3: the camera 'a' is also on line 2": "cameras:\n" + "- {name: a, source: sample}\n" * 2,
    "line 2: cameras[0]: the key 'name' is missing": "cameras:\n- source: sample",
    "line 1: cameras: this should be names": "cameras: gate",
    "line 502: there are over 500 cameras": "cameras:\n"
    + "".join(f"  c{n}: {{source: sample}}\n" for n in range(501)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_has_its_file_line_and_cause_and_no_secret(write, message):
    path = write("site.yaml", MISTAKES[message])
    with pytest.raises(ConfigError) as caught:
        load_site(path, {"EMPTY": "", "PW": "hunter2"})
    assert str(caught.value).startswith(f"{path}, {message}")
    assert "hunter2" not in str(caught.value)
