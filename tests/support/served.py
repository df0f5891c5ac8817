"""The HTTP server on the real engine, on a thread of the test's own process."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor

import httpx
from websockets.sync.client import connect

from driftline.api.server import listen, serve
from driftline.api.settings import ServerSettings
from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.serving.camera_models import OwnCameraModels
from driftline.serving.repository import Repository
from driftline.storage.store import Store
from tests.support.waiting import LIMIT_S, eventually


class Served:
    """Use as a context manager. The keywords are `ServerSettings`."""

    def __init__(self, data_dir, repository=None, cores=None, **settings):
        self.settings = ServerSettings(port=0, **settings)
        self._data_dir, self._repository, self._cores = data_dir, repository, cores
        self._link, self._stopping = Future(), Future()
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self):
        self._running = self._thread.submit(asyncio.run, self._run())
        eventually(lambda: self._link.done() or (self._running.done() and self._running.result()))
        self.link = self._link.result()
        self.url, _, self.secret = self.link.partition("/login#token=")
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if not self._stopping.done():
            self._stopping.set_result(None)
        self._running.result(LIMIT_S)
        self._thread.shutdown()

    def client(self, token=None, verify=False):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(
            base_url=self.url, headers=headers, timeout=LIMIT_S, verify=verify, trust_env=False
        )

    def socket(self, client, path, origin=None):
        """A WebSocket with the same token as `client`."""
        headers = {name: value for name, value in client.headers.items() if name == "authorization"}
        url = self.url.replace("http", "ws") + path
        return connect(url, additional_headers=headers, origin=origin, proxy=None)

    async def _run(self):
        self.loop = asyncio.get_running_loop()
        with listen(self.settings) as listener, Store.open(self._data_dir) as self.store:
            engine = self.engine = Engine(self.store, Options(serving=True, cores=self._cores))
            async with engine, repository_of(engine, self._repository) as v2:
                await engine.enlist()
                async with serve(listener, engine, self.store, self.settings, v2) as link:
                    self._link.set_result(link)
                    await asyncio.wrap_future(self._stopping)


def repository_of(engine, folder=None):
    cameras = OwnCameraModels(engine.dispatcher, engine.model_store, engine.running)
    return Repository(engine.dispatcher, engine.model_store, cameras, folder)


def data_folder(parent, model_cache):
    """A new data folder whose models are already converted."""
    folder = parent / "data"
    folder.mkdir()
    (folder / "cache").symlink_to(model_cache)
    return folder


def metric(client, series):
    """One series of /metrics, or 0 if it is not there yet."""
    lines = client.get("/metrics").text.splitlines()
    return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(series))


def pictures(stream):
    """The JPEGs of a reply from a camera's /mjpeg."""
    held = b""
    for data in stream.iter_bytes():
        *parts, held = (held + data).split(b"\r\n--frame\r\n")
        yield from (part.partition(b"\r\n\r\n")[2] for part in parts)
