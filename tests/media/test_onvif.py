import socket
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from driftline.domain.errors import SourceError
from driftline.media.onvif import listing, locating
from driftline.media.onvif.discovery import Found, read_answer
from driftline.media.onvif.listing import list_streams
from driftline.media.onvif.locating import NoOnvifError, typed_address
from driftline.media.onvif.streams import Stream, choose
from tests.support.logins import PASSWORD, USER
from tests.support.onvif_camera import OnvifCamera
from tests.support.onvif_replies import Profile, envelope, probe_match
from tests.support.rtsp import free_port

RTSP = "rtsp://127.0.0.1:554"
MAIN = Profile("main", f"{RTSP}/main?a=1&b=2", (2560, 1440))
SUB = Profile("sub", f"{RTSP}/sub")


def listed(profiles=(MAIN, SUB), **behaviour):
    with OnvifCamera(profiles, **behaviour) as camera:
        found = list_streams(camera.address, USER, PASSWORD)
    assert camera.bad_logins == 0
    return found


def choices(found):
    return [(each.name, each.source, each.clip_source) for each in found.channels]


@contextmanager
def web_server(status, body=b"<html><body>Log in</body></html>", **headers):
    class Page(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.requests += 1
            self.send_response(404 if self.headers["Authorization"] else status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Page) as server:
        server.requests = 0
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "behaviour",
    [
        {"clock_ahead": timedelta(days=-9000)},
        {"login": "SHA-256"},
        {"login": "MD5", "public": (), "clock_ahead": timedelta(hours=3)},
        {"media": ("trt",), "lacks": ("tds:GetServices", "tds:GetSystemDateAndTime")},
        {"lacks": ("tr2:GetProfiles",)},
    ],
    ids=["a wrong clock", "Digest", "a guarded clock", "old firmware", "a broken Media2"],
)
def test_a_camera_gives_its_sub_stream_to_analyse_and_its_main_one_for_clips(behaviour):
    assert choices(listed(**behaviour)) == [("Front door", SUB.uri, MAIN.uri)]


@pytest.mark.parametrize("login", ["token", "MD5"])
def test_a_wrong_password_is_tried_once_and_none_is_not_tried(login):
    with OnvifCamera([MAIN], login=login) as camera:
        with pytest.raises(SourceError, match="asks for a login"):
            list_streams(camera.url, None, None)
        with pytest.raises(SourceError, match="rejected the user or password") as refusal:
            list_streams(camera.url, USER, "mistyped")
    assert camera.bad_logins == 1
    assert "mistyped" not in str(refusal.value)


def test_the_login_goes_to_no_other_host_that_a_camera_or_the_environment_names(monkeypatch):
    with socket.create_server(("127.0.0.2", 0)) as other:
        place = "{}:{}".format(*other.getsockname())
        for variable in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(variable, f"http://{place}")
        for variable in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(variable, raising=False)
        found = listed([Profile("only", "rtsp://old:login@127.0.0.2:8554/live")], claims=place)
        with web_server(307, Location=f"http://{place}/") as web, pytest.raises(NoOnvifError):
            list_streams(f"127.0.0.1:{web.server_port}", USER, PASSWORD)
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert choices(found) == [("Front door", "rtsp://127.0.0.1:8554/live", None)]
    assert found.other_hosts == ["127.0.0.2"]


@pytest.mark.parametrize(("media", "codec"), [("tr2", "H265"), ("trt", None)])
def test_a_recorder_gives_a_channel_for_each_picture(media, codec):
    profiles = [
        Profile("1 main", f"{RTSP}/101", (3840, 2160), "H265"),
        Profile("1 sub", f"{RTSP}/102"),
        Profile("sound", f"{RTSP}/audio", codec=None),
        Profile("unused", None, sensor="2"),
        Profile("3 main", f"{RTSP}/301", sensor="3"),
        Profile("a file", "file:///etc/hostname", sensor="3"),
    ]
    found = listed(profiles, media=(media,), name="Yard\n<b>")
    assert choices(found) == [
        ("Yard <b> 1", f"{RTSP}/102", f"{RTSP}/101"),
        ("Yard <b> 3", f"{RTSP}/301", None),
    ]
    assert [stream.codec for stream in found.channels[0].streams] == [codec, "H264"]


def test_replies_that_break_the_schema_are_read_quietly(caplog):
    [channel] = listed(is_sloppy=True, media=("tr2",)).channels
    assert [stream.width for stream in channel.streams] == [2560, 640]
    assert not caplog.records


def test_a_camera_without_video_says_so():
    with pytest.raises(SourceError, match="lists no video stream"):
        listed([Profile("sound", f"{RTSP}/audio", codec=None)])


def test_a_bare_address_is_tried_on_the_usual_ports_past_web_pages(monkeypatch):
    with web_server(200) as page, web_server(401) as guarded, OnvifCamera([SUB]) as camera:
        ports = (free_port(), page.server_port, guarded.server_port, camera.port)
        monkeypatch.setattr(locating, "USUAL_PORTS", ports)
        assert choices(list_streams(" 127.0.0.1 ", USER, PASSWORD))[0][1] == SUB.uri
        assert (page.requests, guarded.requests) == (1, 1)
        monkeypatch.setattr(locating, "USUAL_PORTS", ports[:2])
        with pytest.raises(NoOnvifError, match="Switch ONVIF on"):
            list_streams("http://127.0.0.1/", USER, PASSWORD)


def test_web_pages_behind_a_login_are_not_taken_for_onvif():
    with web_server(401, WWW_Authenticate='Basic realm="cam"') as web, pytest.raises(NoOnvifError):
        list_streams(f"127.0.0.1:{web.server_port}", USER, PASSWORD)


def test_a_camera_that_is_silent_or_slow_is_given_up(monkeypatch):
    monkeypatch.setattr(listing, "_GIVE_UP_S", 0)
    with pytest.raises(SourceError, match="did not answer in time"):
        listed()
    monkeypatch.setattr(locating, "_CLOCK_S", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(NoOnvifError):
        list_streams(f"127.0.0.1:{silent.getsockname()[1]}", USER, PASSWORD)


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("192.0.2.7", "http://192.0.2.7"),
        ("cam.test:8000/", "http://cam.test:8000/"),
        ("cam.test:443", "https://cam.test:443"),
        ("[2001:db8::7]:80", "http://[2001:db8::7]:80"),
        ("HTTP://cam.test/onvif/device_service", "http://cam.test/onvif/device_service"),
    ],
)
def test_an_address_is_read_as_people_type_it(typed, url):
    assert typed_address(typed).url == url


@pytest.mark.parametrize("typed", ["", "front door", "cam.test:99999", "rtsp://cam.test/1"])
def test_anything_else_is_refused(typed):
    with pytest.raises(SourceError, match="not a camera's address"):
        typed_address(typed)


@pytest.mark.parametrize(
    ("offered", "analysed", "for_clips"),
    [
        (["H264 704", "H264 3840", "H264 1280", "H264 352"], "H264 704", "H264 3840"),
        (["H264 1920", "H264 320", "H264 480"], "H264 480", "H264 1920"),
        (["H265 1920", "H264 1920", "JPEG 640"], "H264 1920", None),
        (["JPEG 1920", "H264 1280", "H265 640"], "H265 640", "H264 1280"),
        (["JPEG 1280", "JPEG 640"], "JPEG 640", "JPEG 1280"),
    ],
)
def test_the_choice_of_streams(offered, analysed, for_clips):
    streams = [Stream(text, text, text[:4], int(text[5:]), 240, 15) for text in offered]
    channel = choose("gate", streams)
    assert (channel.source, channel.clip_source) == (analysed, for_clips)


@pytest.mark.parametrize(
    ("named", "address"),
    [
        ("http://[fe80::1]/a http://192.0.2.7:2020/b", "http://192.0.2.7:2020/b"),
        ("http://me:pw@198.51.100.1:8000/b", "http://192.0.2.7:8000/b"),
        ("ftp://192.0.2.7/ http://:/", "192.0.2.7"),
    ],
)
def test_a_found_camera_is_where_its_answer_came_from(named, address):
    scopes = ["onvif://www.onvif.org/name/Back%20yard", "onvif://www.onvif.org/hardware/X1"]
    answer = probe_match("urn:uuid:1", "urn:uuid:2", scopes, named) + b"\0"
    assert read_answer(answer, "192.0.2.7") == Found(address, "192.0.2.7", "Back yard", "X1")


def test_other_answers_to_a_search_are_ignored():
    printer = probe_match("1", "2", [], "http://192.0.2.7/").replace(b"NetworkVideo", b"Print")
    unknown_encoding = b'<?xml version="1.0" encoding="none"?><a/>'
    for answer in (printer, envelope(""), b"", b"\xff<", unknown_encoding):
        assert read_answer(answer, "192.0.2.7") is None
