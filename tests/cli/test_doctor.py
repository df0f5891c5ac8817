import json
import os
import socket
import sys
from importlib import metadata

import av
import pytest
import typer
from huggingface_hub import constants
from typer.testing import CliRunner

from driftline.cli.doctor import doctor
from driftline.config.manifests import load_manifest
from driftline.inference.cuda import devices
from driftline.inference.cuda.driver import Gpu
from driftline.inference.hub import fetch


def run(*options):
    app = typer.Typer()
    app.command()(doctor)
    arguments = list(map(str, options))
    return CliRunner().invoke(app, arguments, catch_exceptions=False, env={"COLUMNS": "400"})


def checks(folder):
    result = run("--data-dir", folder, "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == (0 if report["ok"] else 1)
    return report["ok"], {check.pop("name"): check for check in report["checks"]}


def test_a_sound_machine_passes_and_is_left_as_it_was(tmp_path):
    fetch(load_manifest("resnet18"))
    policy = getattr(os, "sched_getscheduler", int)
    before = policy(0)
    ok, found = checks(tmp_path / "new" / "data")
    assert ok
    assert "h264" in found["Decoders"]["detail"]
    assert found["Video"]["status"] == "ok"
    assert [found[name]["status"] for name in ("torch", "onnxruntime", "resnet18")] == ["ok"] * 3
    assert "unverified" in found["CUDA"]["detail"]
    assert (list(tmp_path.iterdir()), policy(0)) == ([], before)


def test_models_that_are_not_downloaded_are_noted_and_nothing_is_contacted(tmp_path, monkeypatch):
    attempts = []
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    ok, found = checks(tmp_path)
    assert (ok, attempts) == (True, [])
    assert "first use" in found["detr-resnet-50"]["detail"]


@pytest.mark.parametrize("folder", ["file", "file/data"])
def test_a_data_folder_that_cannot_be_written_is_a_problem(tmp_path, folder):
    (tmp_path / "file").touch()
    ok, found = checks(tmp_path / folder)
    assert not ok
    assert "--data-dir" in found["Data folder"]["detail"]


@pytest.mark.parametrize(("backend", "status"), [("openvino", "note"), ("onnxruntime", "problem")])
def test_only_openvino_is_optional(tmp_path, monkeypatch, backend, status):
    monkeypatch.setitem(sys.modules, backend, None)
    assert checks(tmp_path)[1][backend]["status"] == status


def test_a_gpu_is_named_with_the_command_that_verifies_it(tmp_path, monkeypatch):
    card = Gpu(0, "Hopper", 132, (9, 0), 80 << 30, "0:0", 13000)
    monkeypatch.setattr(devices, "find_gpus", lambda: [card])
    detail = checks(tmp_path)[1]["CUDA"]["detail"]
    assert all(words in detail for words in ("Hopper", "unverified", "driftline bench gpu"))


def test_a_path_is_never_read_as_markup(tmp_path):
    assert "[bold]x[/red]:smile:" in run("--data-dir", tmp_path / "[bold]x[/red]:smile:").stdout


def test_a_video_library_that_imports_but_cannot_open_a_clip_is_a_problem(tmp_path, monkeypatch):
    real_open = av.open

    def changed_open(file, mode="r", **options):
        if mode == "r":
            raise TypeError("open() got an unexpected keyword argument")
        return real_open(file, mode, **options)

    monkeypatch.setattr(av, "open", changed_open)
    ok, found = checks(tmp_path)
    assert not ok
    assert "unexpected keyword" in found["Video"]["detail"]


def test_a_card_that_was_fitted_after_the_cpu_wheels_is_pointed_out(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(devices, "find_gpus", list)
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda n: "2.11.0+cpu" if n == "torch" else version(n))
    assert "torch is for the CPU" in checks(tmp_path)[1]["CUDA"]["detail"]
