"""The real hub client against a small hub on loopback."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save

from driftline.domain.errors import ModelError
from driftline.domain.manifests import ClassifierManifest, DetectorManifest
from driftline.inference.hub import fetch
from tests.support.damage import HARMS, harm

WEIGHTS = save({"weight": np.ones(300, np.float32)})
INDEX = json.dumps({"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}}).encode()
REPOS = {
    "acme/plain": {"config.json": b"{}", "model.safetensors": WEIGHTS, "pytorch_model.bin": b"x"},
    "acme/pickled": {"config.json": b"{}", "pytorch_model.bin": b"x"},
    "acme/sharded": {
        "config.json": b"{}",
        "preprocessor_config.json": b"{ }",
        "model.safetensors.index.json": INDEX,
        "one.safetensors": WEIGHTS,
        "two.safetensors": WEIGHTS,
    },
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        repo, _, rest = self.path[1:].partition("/resolve/")
        body = REPOS.get(repo, {}).get(rest.partition("/")[2], b"")
        self.send_response(200 if body else 404)
        if not body:
            self.send_header("X-Error-Code", "EntryNotFound" if repo in REPOS else "RepoNotFound")
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def detector(source, family="transformers"):
    return DetectorManifest("mine", family, str(source))


@pytest.mark.parametrize("repo", ["acme/plain", "acme/sharded"])
def test_only_the_needed_files_are_fetched_and_only_once(hub, repo):
    folder = fetch(detector(repo))
    assert {path.name for path in folder.iterdir()} == set(REPOS[repo]) - {"pytorch_model.bin"}
    hub.requests.clear()
    assert fetch(detector(repo)) == folder
    assert hub.requests == []


@pytest.mark.parametrize("how", HARMS)
@pytest.mark.parametrize("name", [*REPOS["acme/sharded"], "../../refs/main"])
def test_a_damaged_download_is_fetched_again(hub, name, how):
    folder = fetch(detector("acme/sharded"))
    harm(folder / name, how)
    assert fetch(detector("acme/sharded")) == folder
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == REPOS["acme/sharded"]


def test_a_damaged_download_is_named_whether_or_not_the_hub_is_in_reach(hub, caplog):
    weights = fetch(detector("acme/plain")) / "model.safetensors"
    harm(weights, "spotted")
    fetch(detector("acme/plain"))
    assert f"{weights} was missing or damaged" in caplog.text
    harm(weights, "spotted")
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ModelError, match=r"model.safetensors is missing or damaged. Cannot reach"):
        fetch(detector("acme/plain"))


def test_a_download_shows_progress(hub, capsys, caplog, monkeypatch):
    caplog.set_level("INFO", "driftline")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    fetch(ClassifierManifest("mine", "acme/plain"))
    assert "model.safetensors" in capsys.readouterr().err
    assert "Downloading acme/plain" in caplog.text


def test_a_cached_model_without_its_optional_files_still_works_offline(hub):
    folder = fetch(ClassifierManifest("mine", "acme/plain"))
    hub.shutdown()
    hub.server_close()
    assert fetch(detector("acme/plain")) == folder


@pytest.mark.parametrize(
    ("repo", "message"),
    [
        ("acme/missing", "has no model 'acme/missing'"),
        ("not a/valid/name", "has no model"),
        ("acme/pickled", "safetensors format"),
    ],
)
def test_a_model_that_cannot_be_had_says_why(hub, repo, message):
    with pytest.raises(ModelError, match=message):
        fetch(detector(repo))
    assert not any("pytorch_model" in path for path in hub.requests)


def test_an_unreachable_hub_says_so(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ModelError, match="Cannot reach the model hub to download acme/plain"):
        fetch(detector("acme/plain"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no config.json"),
        ({"config.json": b"{", "model.safetensors": WEIGHTS}, "Cannot read"),
        ({"config.json": b"{}", "model.safetensors": WEIGHTS[:-2]}, "damaged"),
    ],
)
def test_a_bad_folder_says_what_is_wrong(tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ModelError, match=message):
        fetch(detector(tmp_path))


@pytest.mark.parametrize("family", ["transformers", "onnx"])
def test_a_missing_path_is_named(tmp_path, family):
    with pytest.raises(ModelError, match=r"there is no (file|folder) .*absent"):
        fetch(detector(tmp_path / "absent", family))


def test_fetching_imports_no_heavy_library():
    script = (
        "import sys; from driftline.inference.hub import *;"
        "fetch(ClassifierManifest('r', 'timm/resnet18.a1_in1k'));"
        "sys.exit(bool({'torch', 'transformers', 'openvino'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
