"""What an install takes, on machines other than this one."""

import os
import shutil
import socket
import subprocess
import sys
import threading
import tomllib
import venv
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.rtsp import free_port
from tests.support.waiting import LIMIT_S

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize(
    ("machine", "wanted"), [("x86_64", True), ("aarch64", True), ("arm64", True), ("armv7l", False)]
)
def test_openvino_is_installed_wherever_it_has_wheels(machine, wanted):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [openvino] = (
        each for each in map(Requirement, project["dependencies"]) if each.name == "openvino"
    )
    assert openvino.marker.evaluate({"platform_machine": machine}) == wanted


def write_wheel(folder, name, version, files=()):
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    contents = dict(files) | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in contents.items():
            wheel.writestr(path, text)
        wheel.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in contents))


@pytest.fixture
def index(tmp_path):
    """A package index on loopback, whose torch and torchvision are empty."""
    for name in ("torch", "torchvision"):
        write_wheel(tmp_path / "index" / name, name, "99+cpu")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def install_cpu_torch(folder, index, *, driver=False):
    """Returns what it printed, and what it installed."""
    (programs := folder / "bin").mkdir()
    for name in ("dirname", "grep", "timeout", "uname"):
        (programs / name).symlink_to(shutil.which(name))
    if driver:
        (programs / "nvidia-smi").touch(0o755)
    environment = {
        "PATH": str(programs),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_CACHE_DIR": "1",
        "PIP_TARGET": str(folder / "installed"),
        "TORCH_CPU_INDEX": index,
    }
    command = [ROOT / "deploy" / "install-cpu-torch", sys.executable]
    done = subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True, timeout=LIMIT_S
    )
    return done.stdout, sorted(path.stem for path in folder.glob("installed/*.dist-info"))


def test_with_no_nvidia_driver_the_cpu_wheels_are_installed(tmp_path, index):
    assert install_cpu_torch(tmp_path, index)[1] == ["torch-99+cpu", "torchvision-99+cpu"]


def test_with_an_nvidia_driver_torch_is_left_to_the_ordinary_install(tmp_path, index):
    assert install_cpu_torch(tmp_path, index, driver=True) == ("", [])


@pytest.mark.parametrize("is_silent", [False, True])
def test_an_index_that_refuses_or_never_answers_does_not_stop_the_install(tmp_path, is_silent):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1] if is_silent else free_port()
        printed, installed = install_cpu_torch(tmp_path, f"http://127.0.0.1:{port}")
    assert "out of reach" in printed
    assert installed == []


def test_onnx_runtimes_gpu_build_comes_back_after_the_plain_one_was_written_over_it(tmp_path):
    for name in ("onnxruntime", "onnxruntime_gpu"):
        write_wheel(tmp_path / "wheels", name, "99", {"onnxruntime/build": name})
    venv.create(tmp_path / "venv")
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "pip").symlink_to(Path(find_spec("pip").origin).parent)
    for name in ("onnxruntime_gpu", "onnxruntime"):
        shutil.unpack_archive(tmp_path / f"wheels/{name}-99-py3-none-any.whl", packages, "zip")
    offline = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "wheels"}
    command = [ROOT / "deploy" / "install-gpu-onnxruntime", "venv/bin/python"]
    subprocess.run(command, cwd=tmp_path, env=offline, check=True, timeout=LIMIT_S)
    assert (packages / "onnxruntime/build").read_text() == "onnxruntime_gpu"
    assert not (packages / "onnxruntime-99.dist-info/METADATA").exists()
