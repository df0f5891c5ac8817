import subprocess
import sys
from urllib.parse import quote, unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.domain.errors import SourceError
from driftline.media.credentials import mask_secrets, with_credentials
from driftline.media.source_check import check_source
from driftline.media.sources import (
    SampleOptions,
    SourceKind,
    default_name,
    is_finite,
    is_synthetic,
    parse_source,
    with_seed,
)

PASSWORD = "p@#/?%+ x"
ENCODED = quote(PASSWORD, safe="")


@pytest.mark.parametrize(
    ("text", "kind", "name"),
    [
        ("rtsp://user:secret@cam.test:554/live/main", SourceKind.RTSP, "cam.test-main"),
        ("RTSPS://[::1]:322", SourceKind.RTSP, "1"),
        ("rtsp://cam.test/user=a_password=secret_channel=1", SourceKind.RTSP, "cam.test"),
        ("rtmp://cam.test/live", SourceKind.RTMP, "cam.test-live"),
        ("https://cam.test/door.m3u8?token=secret", SourceKind.HTTP, "cam.test-door"),
        ("clips/front door.mp4", SourceKind.FILE, "front-door"),
        ("/dev/video2", SourceKind.DEVICE, "video2"),
        ("camera:0", SourceKind.DEVICE, "camera-0"),
        ("sample?seed=4", SourceKind.SAMPLE, "sample"),
        ("sample:night", SourceKind.SAMPLE, "sample-night"),
        ("browser", SourceKind.BROWSER, "browser"),
    ],
)
def test_a_source_has_a_kind_and_a_name_without_secrets(text, kind, name):
    assert (parse_source(text).kind, default_name(text)) == (kind, name)
    assert is_finite(text) == (kind is SourceKind.FILE)
    assert is_synthetic(text) == (kind is SourceKind.SAMPLE)
    assert "secret" not in repr(parse_source(text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("rtsp://cam.test/a\r\nb", "control character"),
        ("ftp://cam.test/a", "cannot read ftp://"),
        ("rtsp://", "no valid host"),
        ("rtsp://user:secret@cam.test:99999/a", "no valid host"),
        ("rtsp://user:se@cret/x@cam.test/a", "ambiguous"),
        ("sample:fog", "no sample:fog"),
        ("sample?sed=1", "no option 'sed'"),
        ("sample?seed=1.5", "whole number"),
        ("sample?cycle=nan", "cycle must be a number"),
        ("no/such/clip.mp4", "no file or folder"),
        ("rtsp:/user:secret@cam.test/a", "no file or folder"),
        ("x" * 5000, "not a path"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(SourceError, match=cause) as raised:
        check_source(text)
    assert "cret" not in str(raised.value)


def test_a_folder_needs_images(tmp_path):
    with pytest.raises(SourceError, match="holds no images"):
        check_source(str(tmp_path))


@pytest.mark.parametrize("typed", [PASSWORD, ENCODED])
def test_a_password_is_encoded_once_however_it_was_typed(typed):
    url = f"rtsp://admin:{typed}@cam.test:554/live?channel=1"
    assert parse_source(url).location == f"rtsp://admin:{ENCODED}@cam.test:554/live?channel=1"
    assert mask_secrets(f"Cannot open '{url}'") == (
        "Cannot open 'rtsp://admin:***@cam.test:554/live?channel=1'"
    )


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text(min_size=1), st.text(min_size=1))
def test_separate_credentials_reach_the_camera_unchanged(user, password):
    url = with_credentials("rtsp://old:login@cam.test/live", user, password)
    login = parse_source(url).address.login
    assert [unquote(part) for part in login.split(":")] == [user, password]
    assert mask_secrets(url).endswith(":***@cam.test/live")


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("http://cam.test/a.cgi?user=me&pwd=abc&n=1", "http://cam.test/a.cgi?user=me&pwd=***&n=1"),
        (
            "rtsp://a:b@one.test or rtsp://c:d@two.test",
            "rtsp://a:***@one.test or rtsp://c:***@two.test",
        ),
        ("rtsp://cam.test:554/live", "rtsp://cam.test:554/live"),
    ],
)
def test_only_secrets_are_masked(text, masked):
    assert mask_secrets(text) == masked


def test_a_sample_source_gets_a_seed_unless_it_has_one():
    assert with_seed("sample", 2) == "sample?seed=2"
    assert with_seed("sample?seed=7", 2) == "sample?seed=7"
    assert with_seed("sample.mp4", 2) == "sample.mp4"
    options = parse_source(with_seed("sample:rain?cycle=60&start=5", 2)).sample
    assert options == SampleOptions("rain", seed=2, cycle_s=60, start_s=5)


def test_reading_a_source_string_loads_no_video_library():
    code = "import sys, driftline.media.sources; sys.exit(bool({'av', 'cv2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
