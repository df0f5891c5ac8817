"""Secrets in an address's query or path: sent as typed, and never shown."""

import random
import string
from urllib.parse import parse_qs, urlsplit

import pytest

from driftline.config.variables import expand
from driftline.domain.errors import SourceError
from driftline.media.credentials import mask_secrets
from driftline.media.path_keys import is_key
from driftline.media.probe import probe
from driftline.media.source_check import check_source
from driftline.media.sources import default_name, parse_source
from tests.support.http_camera import HttpCamera

SECRETS = [
    "Blue@Door!7",
    "Blue@Door",
    "Blue@Door:7/x",
    "Blue@Door@7",
    "@Blue",
    "Blue#Door",
    "Blue@Door#7",
    "Blue:Door",
    "Blue/Door",
    "Blue://Door:7@x",
    "Blue Door 7",
    "Blue @ Door",
    "Blue?Door=7",
    "***Blue*Door",
]
KEYS = [
    "aB3dE5fG7hJ9kL1m",
    "xKqPzRtWmNvBcLdS",
    "5f3a9c0be12d47e8a6b1",
    "k3j9x0q2m8z5v1c7",
    "k3j9-x0q2-m8z5-v1c7-p4w6",
]
STREAM_NAMES = [
    "stream1",
    "h264Preview_01_main",
    "h264ESVideoTest",
    "videoMain",
    "defaultPrimary",
    "live1s1",
    "101",
    "ch01_0",
    "FrontDoorCamera2",
    "Channel1MainStream",
    "1080p30fpsH264",
    "NVR01Ch02HD720",
    "nvr-ch01-hd-sub",
    "west-gate-door-left-cam1",
    "backyardcamerasubstream",
    "20240101120000123",
    "HofeinfahrtNordWest",
    "WAREHOUSELOADINGDOCK",
    "mjpegStreamReader",
    "MediaInput2Stream",
]


def requested(address):
    """What a camera is asked for."""
    paths = []

    def refuse(reply):
        paths.append(reply.path)
        reply.begin(status=404)

    with HttpCamera(refuse) as camera, pytest.raises(SourceError, match="no stream at that path"):
        probe(address(camera.place))
    return paths[0]


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize(("login", "shown"), [("", ""), ("me:p@ss@", "me:***@")])
@pytest.mark.parametrize("rest", ["", "&channel=1"])
def test_a_password_in_the_query_is_accepted_and_wholly_masked(secret, login, shown, rest):
    typed = f"http://{login}127.0.0.1:81/flv?user=u&password={secret}{rest}"
    masked = f"http://{shown}127.0.0.1:81/flv?user=u&password=***{rest}"
    source = parse_source(typed)
    assert source.address.place == "127.0.0.1:81"
    assert parse_qs(urlsplit(source.location).query)["password"] == [secret]
    assert parse_source(source.location) == source
    assert mask_secrets(typed) == mask_secrets(source.location) == masked
    assert mask_secrets(f"Lost {typed}\nagain") == f"Lost {masked}\nagain"
    assert mask_secrets(f"{masked}, paused") == f"{masked}, paused"


@pytest.mark.parametrize("secret", [*SECRETS, "Blue&Door"])
@pytest.mark.parametrize(
    "mistyped",
    [
        "http://127.0.0.1:99999/flv?user=u&password=",
        "http://127.0.0.1:8l/flv?user=u&password=",
        "http:/127.0.0.1:81/flv?user=u&pwd=",
        "127.0.0.1:81/flv?token=",
    ],
)
def test_the_message_about_a_mistyped_address_shows_none_of_it(mistyped, secret):
    try:
        shown = mask_secrets(check_source(mistyped + secret).location)
    except SourceError as error:
        shown = str(error)
    assert "Blue" not in shown
    assert "Door" not in shown


@pytest.mark.parametrize(
    ("typed", "masked"),
    [
        ("rtsp://cam:554/a?user=me@x.test&pwd=a@b", "rtsp://cam:554/a?user=me@x.test&pwd=***"),
        ("rtsp://cam:554/a?user=me@x.test&ch=1", "rtsp://cam:554/a?user=me@x.test&ch=1"),
        ("rtsp://cam:554/user=a_password=b@c", "rtsp://cam:554/user=a_password=***"),
        ("rtsp://u:monkey=1@cam:554/a", "rtsp://u:***@cam:554/a"),
        ("rtsp://u:a/key=1@cam:554/a", "rtsp://u:***@cam:554/a"),
    ],
)
def test_a_login_and_a_parameter_are_told_apart(typed, masked):
    assert parse_source(typed).address.place == "cam:554"
    assert mask_secrets(typed) == masked


@pytest.mark.parametrize("password", ["12/a?b=c", "12?b=c", "p@ss/a?b=c", "12/a?b=c@d&e"])
@pytest.mark.parametrize("rest", ["h/s", "h", "h:554/s?channel=1"])
def test_a_password_that_reads_as_a_port_and_a_query_is_refused_and_masked(password, rest):
    typed = f"rtsp://admin:{password}@{rest}"
    with pytest.raises(SourceError, match="ambiguous"):
        parse_source(typed)
    assert mask_secrets(f"Lost {typed} again") == f"Lost rtsp://admin:***@{rest} again"


@pytest.mark.parametrize("secret", ["Blue!Door*7", "a@b:c/d?e=f$(g),h;'", "Blue Door#7"])
def test_a_variable_in_the_query_reaches_the_camera_as_a_typed_password_does(secret):
    template = "http://${PLACE}/flv?user=u&password=${PW}"
    typed = requested(lambda place: f"http://{place}/flv?user=u&password={secret}")
    filled = requested(lambda place: expand(template, {"PLACE": place, "PW": secret}))
    assert (
        typed == filled == f"/flv?user=u&password={secret}".replace(" ", "%20").replace("#", "%23")
    )


@pytest.mark.parametrize("key", KEYS)
def test_a_key_in_the_path_is_neither_in_the_name_nor_shown(key):
    source = f"rtsps://nvr.test:7441/{key}?enableSrtp"
    assert default_name(source).startswith("nvr.test-")
    assert key not in default_name(source)
    assert default_name(source) != default_name(source.replace(key, f"{key[:-1]}0"))
    assert mask_secrets(source) == "rtsps://nvr.test:7441/***?enableSrtp"
    assert mask_secrets(f"https://x.test/{key}/live.m3u8") == "https://x.test/***/live.m3u8"


@pytest.mark.parametrize("word", STREAM_NAMES)
def test_the_name_of_a_stream_is_no_key(word):
    source = f"rtsp://host/live/{word}"
    assert (default_name(source), mask_secrets(source)) == (f"host-{word}", source)


def test_nearly_every_random_key_is_recognised():
    draw = random.Random(0).choices
    keys = ["".join(draw(string.ascii_letters + string.digits, k=16)) for _ in range(2000)]
    assert sum(map(is_key, keys)) > 0.97 * len(keys)
