"""A server with a repository of models, and the load on one of them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from driftline.benchmarks.perf.client import parse_address
from driftline.benchmarks.perf.http_client import HttpClient
from driftline.benchmarks.perf.inputs import InputOptions, make_workload
from driftline.benchmarks.perf.load import Load
from driftline.benchmarks.serve_process import ServeProcess, serve_process
from driftline.domain.errors import ModelError


@contextmanager
def running_server(folder: Path, repository: Path, cache_dir: Path) -> Iterator[ServeProcess]:
    """On a new data folder inside `folder`, with every model of the repository loaded."""
    data_dir = folder / "data"
    data_dir.mkdir()
    cache_dir.mkdir(parents=True, exist_ok=True)
    (data_dir / "cache").symlink_to(cache_dir.absolute())
    arguments = "--no-sample", "--data-dir", data_dir, "--model-repository", repository
    with serve_process(arguments, folder / "log") as server:
        server.wait_for("the models", lambda: _have_loaded(server, repository))
        yield server


@contextmanager
def load_on(server: ServeProcess, model: str) -> Iterator[tuple[HttpClient, Load]]:
    """Requests of one random image each, as binary tensors over HTTP."""
    with closing(HttpClient(parse_address(server.url, server.token), model)) as client:
        workload = make_workload(client.describe(), InputOptions())
        with Load(client, workload) as load:
            yield client, load


def _have_loaded(server: ServeProcess, repository: Path) -> bool:
    index = server.post("/v2/repository/index")
    models = [model for model in index if (repository / model["name"]).exists()]
    for model in models:
        if model.get("state") == "UNAVAILABLE":
            raise ModelError(f"{model['name']} did not load: {model.get('reason')}")
    return all(model.get("state") == "READY" for model in models)
