"""`driftline bench dashboard`: how quickly the pages answer, and what viewers cost the engine."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from driftline.benchmarks.serve_process import ServeProcess, is_student_serving, serve_process
from driftline.domain.boxes import as_box
from driftline.domain.errors import ConfigError
from driftline.domain.samples import Question, Reason, SampleKind
from driftline.media.pictures import encode_jpeg
from driftline.media.sample.scene import SampleScene
from driftline.storage.blobs import new_key
from driftline.storage.store import Store

if TYPE_CHECKING:
    from playwright.sync_api import BrowserContext, Page

_LEARN_S = 600
_CAMERA = "sample-day"
_VIEWERS = 5
_KEYS = 20
_KEY_GAP_MS = 300

METHOD = (
    "`driftline serve sample:day` from an empty data folder, once its student serves, with "
    "headless Chromium on the same machine. First picture runs from the start of a page's "
    "navigation to its first live video frame, and the first viewer's browser has nothing cached. "
    "Next sample runs from a key's event to the paint of the next sample with its picture, at one "
    f"key every {_KEY_GAP_MS} ms, on questions that the benchmark queued beforehand."
)

# Both clocks are the page's own, so the time that Playwright takes is in neither.
_TIMERS = """
window.keyTimes = [];
new MutationObserver(() => {
  const playing = document.querySelector(".player")?.dataset.transport;
  if (playing) window.firstPicture ??= performance.now();
}).observe(document, {subtree: true, attributeFilter: ["data-transport"]});
addEventListener("keydown", ({timeStamp}) => {
  const shown = () => document.querySelector("[data-sample]");
  const old = shown();
  const look = () => shown() !== old && shown()?.querySelector("img").complete
    ? setTimeout(() => keyTimes.push(performance.now() - timeStamp))
    : requestAnimationFrame(look);
  requestAnimationFrame(look);
}, {capture: true});
"""


def bench_dashboard(*, seconds: float) -> dict[str, Any]:
    """Figures and method, ready for JSON. `seconds` is how long the five viewers watch."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        browser = stack.enter_context(_browser())
        _queue_questions(folder / "data")
        arguments = "sample:day", "--data-dir", folder / "data"
        server = stack.enter_context(serve_process(arguments, folder / "log"))
        browser.add_init_script(_TIMERS)
        browser.request.post(f"{server.url}/api/login", data={"token": server.token})
        site = _WatchedSite(browser, server)
        server.wait_for("the student to serve", lambda: is_student_serving(site.camera()), _LEARN_S)
        unwatched = site.over(seconds / 3)
        viewers = [site.open("camera", ".player:not([data-transport=''])") for _ in range(_VIEWERS)]
        first_ms = [round(page.evaluate("firstPicture")) for page in viewers]
        watched = site.over(seconds)
        transports = [page.get_attribute(".player", "data-transport") for page in viewers]
        for page in viewers:
            page.close()
        return {
            "method": METHOD,
            "transports": transports,
            "first_picture_ms": {"first_viewer": first_ms[0], "later_viewers": first_ms[1:]},
            "next_sample_ms": _label(server, site.open("label", "[data-sample]")),
            "five_viewers": watched,
            "unwatched": unwatched,
        }


class _WatchedSite:
    def __init__(self, browser: "BrowserContext", server: ServeProcess) -> None:
        self._browser = browser
        self._server = server

    def camera(self) -> Any:
        return self._server.get(f"/api/cameras/{_CAMERA}")

    def open(self, name: str, ready: str) -> "Page":
        page = self._browser.new_page()
        page.goto(f"{self._server.url}/#/{name}?camera={_CAMERA}")
        page.wait_for_selector(ready)
        return page

    def over(self, seconds: float) -> dict[str, Any]:
        before = self._counts()
        time.sleep(seconds)
        on_time, due, encoded = (
            now - then for now, then in zip(self._counts(), before, strict=True)
        )
        return {
            "seconds": seconds,
            "frames_due": due,
            "on_time": on_time / due if due else None,
            "frames_encoded": encoded,
        }

    def _counts(self) -> tuple[int, int, int]:
        frames = self.camera()["frames"]
        lines = self._server.client.get("/metrics").text.splitlines()
        encodes = (
            line for line in lines if line.startswith("driftline_video_encoded_frames_total")
        )
        encoded = round(sum(float(line.split()[-1]) for line in encodes))
        return frames["on_time"], frames["on_time"] + frames["late"] + frames["dropped"], encoded


def _label(server: ServeProcess, page: "Page") -> dict[str, Any]:
    for _ in range(_KEYS):
        page.wait_for_timeout(_KEY_GAP_MS)
        page.keyboard.press("1" if page.locator(".crop").is_visible() else "Enter")
    server.wait_for("the next sample", lambda: page.evaluate("keyTimes.length") == _KEYS, 30)
    times: list[float] = page.evaluate("keyTimes")
    return {"keys": _KEYS, "median": round(median(times), 1), "worst": round(max(times), 1)}


@contextmanager
def _browser() -> Iterator["BrowserContext"]:
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        raise ConfigError("This benchmark needs Playwright: pip install playwright.") from None
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        raise ConfigError("This benchmark needs Chromium. Install it, and put it on PATH.")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        with playwright.chromium.launch(executable_path=program, args=flags) as browser:
            yield browser.new_context()


def _queue_questions(data_dir: Path) -> None:
    """A steady scene raises few questions of its own."""
    scene = SampleScene(condition="day")
    with Store.open(data_dir) as store:
        for number in range(_KEYS):
            drawn = scene.render(10 + 3 * number)
            key = new_key("frames", ".jpg")
            store.blobs.put(key, encode_jpeg(drawn.rgb))
            asked = (_CAMERA, "type", SampleKind.CROP, Reason.UNCERTAIN, time.time(), number, key)
            for box in drawn.truth.boxes[:2]:
                store.samples.add(Question(*asked, *scene.size, box=as_box(box)))
