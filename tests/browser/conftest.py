"""`driftline serve`, Chromium and an RTSP camera, together in a network of their own."""

import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from driftline.config.pipelines import load_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.inference.hub import fetch
from driftline.storage.store import Store
from tests.support.namespace import Namespace
from tests.support.served import data_folder
from tests.support.waiting import eventually

URL = "http://127.0.0.1:8080"
TOKEN = "the-admin-token"
TOOLS = Path(__file__).resolve().parents[2] / ".tools" / "bin"
LIMIT_MS = 40_000
# Half an hour off the server's hours, and under the old name by which Chromium knows it.
TIME_ZONE = "Asia/Calcutta"


@pytest.fixture(scope="module")
def namespace(tmp_path_factory):
    with Namespace(tmp_path_factory.mktemp("bin")) as network:
        yield network


@pytest.fixture
def cameras_inside(namespace, monkeypatch):
    """Makes an `RtspServer` start its programs in the namespace."""
    for program in ("mediamtx", "ffmpeg"):
        namespace.wrap(program, f"{os.environ['PATH']}:{TOOLS}")
    monkeypatch.setenv("PATH", str(namespace.bin), prepend=":")


@pytest.fixture(scope="module")
def data(tmp_path_factory, model_cache):
    """The server's data folder. A module may bring its own."""
    return data_folder(tmp_path_factory.mktemp("site"), model_cache)


@pytest.fixture(scope="module")
def server(namespace, data):
    """The running process, with the `link` that it printed."""
    for stage in load_pipeline("traffic").stages:
        fetch(stage.model)  # The namespace has no way to the hub.
    with Store.open(data) as store:
        # With no stored camera the sample camera would start, and compete for the teacher.
        store.cameras.save(CameraSpec("spare", "sample:day", "traffic", paused=True))
    program = namespace.wrap("driftline", Path(sys.executable).parent)
    environment = os.environ | {"DRIFTLINE_TOKEN": TOKEN, "HF_HUB_OFFLINE": "1"}
    log = data.parent / "log"
    with log.open("w") as out:
        command = [program, "serve", "--data-dir", data]
        process = subprocess.Popen(command, env=environment, stdout=out, stderr=out)

    def link():
        assert process.poll() is None, log.read_text()
        return re.search(r"http\S+#token=\S+", log.read_text())

    with process:
        try:
            process.link = eventually(link)[0]
            yield process
        finally:
            process.terminate()
    assert "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture(scope="module")
def browser(namespace):
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
    ]
    expect.set_options(timeout=LIMIT_MS)
    # The full browser also draws its own window for each test, which costs seconds.
    program = namespace.wrap("chromium-headless-shell")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=flags) as made,
    ):
        yield made


@pytest.fixture
def visitor(browser, server):
    """A page that is not logged in. A console error or a request elsewhere fails the test."""
    with browser.new_context(base_url=URL, timezone_id=TIME_ZONE) as context:
        context.set_default_timeout(LIMIT_MS)
        page, addresses = context.new_page(), []
        page.errors = []
        page.on("console", lambda m: m.type == "error" and page.errors.append((m.text, m.location)))
        page.on("pageerror", lambda error: page.errors.append(error.stack))
        page.on("request", lambda request: addresses.append(request.url))
        page.on("websocket", lambda socket: addresses.append(socket.url))
        yield page
    assert page.errors == []
    here = re.compile(r"(blob:http|http|ws)://127\.0\.0\.1:8080/|data:")
    assert [address for address in addresses if not here.match(address)] == []


@pytest.fixture
def page(visitor):
    """Logged in as the admin, with `api(method, path, body)` to look behind the page."""
    visitor.goto("/")
    visitor.get_by_label("Access token").fill(TOKEN)
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("heading", name="Overview")).to_be_visible()
    script = "async (request) => (await import('/static/js/api.js')).call(...request)"
    visitor.api = lambda *request: visitor.evaluate(script, list(request))
    yield visitor
    # A camera that was left running would slow every later test. This page shows none.
    # Its script would send one who is logged in back to the dashboard.
    visitor.route("**/login.js", lambda route: route.fulfill(content_type="text/javascript"))
    visitor.goto("/login")
    for camera in visitor.api("GET", "/api/cameras"):
        if camera["name"] != "spare":
            path = f"/api/cameras/{quote(camera['name'], safe='')}"
            # Or a later camera of the same name would get its shapes.
            visitor.api("PATCH", path, {"layout": {}, "regions": []})
            visitor.api("DELETE", path)
