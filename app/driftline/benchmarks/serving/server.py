"""`driftline serve` in a process of its own, as a user starts it."""

import secrets
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from driftline.benchmarks.perf.client import Endpoint, parse_address
from driftline.benchmarks.perf.http_client import HttpClient
from driftline.benchmarks.perf.inputs import InputOptions, make_workload
from driftline.benchmarks.perf.load import Load
from driftline.benchmarks.rtsp_rig import free_port
from driftline.benchmarks.serve_process import serve_process
from driftline.domain.errors import ModelError

_LIMIT_S = 900


@dataclass(frozen=True, slots=True)
class Server:
    address: Endpoint
    process: "subprocess.Popen[bytes]"
    repository: Path
    log: Path

    def get(self, path: str) -> Any:
        with closing(HttpClient(self.address, "")) as client:
            return client.call("GET", path)

    def post(self, path: str, body: Any = None) -> Any:
        with closing(HttpClient(self.address, "")) as client:
            return client.call("POST", path, body)

    @contextmanager
    def load(self, model: str) -> Iterator[tuple[HttpClient, Load]]:
        """Requests of one random image each, as binary tensors over HTTP."""
        with closing(HttpClient(self.address, model)) as client:
            workload = make_workload(client.describe(), InputOptions())
            with Load(client, workload) as load:
                yield client, load

    def wait_for(self, what: str, condition: Callable[[], bool]) -> None:
        give_up_s = time.monotonic() + _LIMIT_S
        while self.process.poll() is None:
            if condition():
                return
            if time.monotonic() > give_up_s:
                raise ModelError(f"Waited {_LIMIT_S} s for {what}. Try again on an idle machine.")
            time.sleep(0.3)
        raise ModelError(f"The server stopped: {self.log.read_text().strip()[-500:]}")


@contextmanager
def running_server(folder: Path, repository: Path, cache_dir: Path) -> Iterator[Server]:
    """On a new data folder inside `folder`, with every model of the repository loaded."""
    data_dir = folder / "data"
    token = secrets.token_urlsafe()
    data_dir.mkdir()
    cache_dir.mkdir(parents=True, exist_ok=True)
    (data_dir / "cache").symlink_to(cache_dir.absolute())
    port = free_port()
    arguments = "--no-sample", "--data-dir", data_dir, "--port", port
    log = folder / "log"
    with serve_process((*arguments, "--model-repository", repository), token, log) as process:
        server = Server(parse_address(f"127.0.0.1:{port}", token), process, repository, log)
        server.wait_for("the server", lambda: "is running" in log.read_text())
        server.wait_for("the models", lambda: _have_loaded(server))
        yield server


def _have_loaded(server: Server) -> bool:
    index = server.post("/v2/repository/index")
    models = [model for model in index if (server.repository / model["name"]).exists()]
    for model in models:
        if model.get("state") == "UNAVAILABLE":
            raise ModelError(f"{model['name']} did not load: {model.get('reason')}")
    return all(model.get("state") == "READY" for model in models)
