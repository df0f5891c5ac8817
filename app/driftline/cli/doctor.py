"""`driftline doctor`: whether this machine can run Driftline. It contacts and changes nothing."""

import json
import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import Annotated, Literal

import typer

from driftline import __version__

_GB = 1e9
_MEMORY_NEEDED = 3 * _GB
_DISK_NEEDED = 2 * _GB
_PACKAGES = ("numpy", "opencv-python-headless", "av", "onnx", "timm", "transformers", "aiortc")
_DECODERS = ("h264", "hevc", "mjpeg", "mpeg4", "vp8", "vp9")
_STYLES = {"ok": "green", "note": "cyan", "warning": "yellow", "problem": "bold red"}


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    status: Literal["ok", "note", "warning", "problem"]
    """Only a problem keeps Driftline from running."""
    detail: str


def doctor(
    data_dir: Annotated[Path | None, typer.Option(help="The data folder to check.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the checks as JSON.")] = False,
) -> None:
    """Check this machine and installation. Exits with status 1 if it finds a problem."""
    from driftline.storage.folder import data_folder

    checks = [
        *_software(),
        *_machine(),
        *_folder(data_folder(data_dir)),
        _decoders(),
        _reading(),
        *_backends(),
        *_models(),
        _idle_priority(),
        _cuda(),
    ]
    ok = all(check.status != "problem" for check in checks)
    if as_json:
        typer.echo(json.dumps({"ok": ok, "checks": [asdict(check) for check in checks]}, indent=2))
    else:
        _show(checks)
    if not ok:
        raise typer.Exit(1)


def _software() -> Iterator[Check]:
    system = f"{platform.system()} {platform.machine()}"
    yield Check("Driftline", "ok", f"{__version__}, Python {platform.python_version()}, {system}")
    versions = {name: _version(name) for name in _PACKAGES}
    if missing := [name for name in _PACKAGES if not versions[name]]:
        yield Check("Packages", "problem", f"Missing. Run `pip install {' '.join(missing)}`.")
    else:
        yield Check("Packages", "ok", ", ".join(map(" ".join, versions.items())))


def _version(package: str) -> str:
    """Empty if it is not installed."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _machine() -> Iterator[Check]:
    from driftline.concurrency.limits import memory_bytes
    from driftline.engine.machine_plan import Resources

    resources = Resources.here()
    if (cores := resources.cores) > 1:
        yield Check("Cores", "ok", f"{cores} usable")
    else:
        yield Check("Cores", "warning", "1 usable. Cameras will learn slowly: allow two or more.")
    engines, why = resources.default_engines()
    yield Check("Engines", "ok", f"{engines} by default, {why}. --engines sets another number.")
    free, total = memory_bytes()
    detail = f"{free / _GB:.1f} GB available of {total / _GB:.1f} GB"
    if free >= _MEMORY_NEEDED:
        yield Check("Memory", "ok", detail)
    else:
        yield Check("Memory", "warning", f"{detail}. Allow {_MEMORY_NEEDED / _GB:g} GB.")


def _folder(folder: Path) -> Iterator[Check]:
    try:
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        tempfile.TemporaryFile(dir=nearest).close()
        free = shutil.disk_usage(nearest).free
    except OSError as error:
        fix = "Fix that, or choose another folder with --data-dir."
        yield Check("Data folder", "problem", f"Cannot write to {folder}: {error.strerror}. {fix}")
        return
    state = "is writable" if nearest == folder else "will be made at the first start"
    yield Check("Data folder", "ok", f"{folder} {state}")
    detail = f"{free / _GB:,.1f} GB free"
    if free >= _DISK_NEEDED:
        yield Check("Disk", "ok", detail)
    else:
        yield Check("Disk", "warning", f"{detail}. Allow {_DISK_NEEDED / _GB:g} GB.")


def _decoders() -> Check:
    try:
        import av
    except (ImportError, OSError) as error:
        return Check("Decoders", "problem", f"PyAV does not load: {error}. Install it again.")
    if missing := [name for name in _DECODERS if name not in av.codecs_available]:
        detail = f"PyAV's FFmpeg lacks {', '.join(missing)}. Install PyAV's own wheel."
        return Check("Decoders", "problem" if "h264" in missing else "warning", detail)
    return Check("Decoders", "ok", f"FFmpeg {av.ffmpeg_version_info}: {', '.join(_DECODERS)}")


def _reading() -> Check:
    try:
        from driftline.media.self_check import read_trial_clip

        found = read_trial_clip()
    except Exception as error:  # A library that has changed may fail in any way.
        cause = f"{type(error).__name__}: {str(error).rstrip('.')}"
        fix = "Install Driftline again in a new virtual environment."
        return Check("Video", "problem", f"A trial clip cannot be read ({cause}). {fix}")
    return Check("Video", "ok", f"A trial clip in {found.codec} was opened and decoded")


def _backends() -> Iterator[Check]:
    """Each is imported, since an installed one can still lack a system library."""
    for name in ("openvino", "onnxruntime", "torch"):
        try:
            yield Check(name, "ok", str(import_module(name).__version__).partition("-")[0])
        except (ImportError, OSError) as error:
            if name == "openvino" and getattr(error, "name", None) == name:
                yield Check(name, "note", "Not installed. ONNX Runtime serves, without int8.")
            else:
                fix = f"Run `pip install --force-reinstall {name}`."
                yield Check(name, "problem", f"It does not load: {error}. {fix}")


def _models() -> Iterator[Check]:
    from driftline.config.catalogue import bundled_names
    from driftline.config.manifests import load_manifest
    from driftline.domain.errors import ModelError
    from driftline.inference.hub import is_downloaded

    for name in bundled_names("models"):
        manifest = load_manifest(name)
        try:
            if is_downloaded(manifest):
                yield Check(name, "ok", f"{manifest.source} is downloaded")
            else:
                yield Check(name, "note", f"{manifest.source} will be downloaded on first use")
        except ModelError as error:
            yield Check(name, "problem", str(error))


def _idle_priority() -> Check:
    def go_idle() -> None:
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))

    try:
        # The policy belongs to one thread and cannot always be undone, so a spare thread tries it.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(go_idle).result()
    except (AttributeError, OSError):
        return Check("SCHED_IDLE", "note", "Not available. The teacher runs under `nice` instead.")
    return Check("SCHED_IDLE", "ok", "The teacher gives way to frames")


def _cuda() -> Check:
    from driftline.inference.cuda.devices import find_gpus

    unverified = "The CUDA code is unverified: it has never run on a GPU."
    gpus = find_gpus()
    if not gpus and shutil.which("nvidia-smi") and "+cpu" in _version("torch"):
        fix = "Remove .venv and install again, to use it."
        return Check(
            "CUDA", "warning", f"There is an NVIDIA driver, but torch is for the CPU. {fix}"
        )
    if not gpus:
        return Check("CUDA", "note", f"No GPU found, so models run on the CPU. {unverified}")
    cards = ", ".join(f"{g.device} {g.name} ({g.memory_bytes / _GB:.0f} GB)" for g in gpus)
    return Check("CUDA", "warning", f"{cards}. {unverified} Check it with `driftline bench gpu`.")


def _show(checks: list[Check]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    for overflow in ("ignore", "ignore", "fold"):
        table.add_column(overflow=overflow, no_wrap=overflow == "ignore")
    for check in checks:
        table.add_row(Text(check.status, _STYLES[check.status]), check.name, check.detail)
    # Paths come from the user, so nothing in them may be read as markup.
    Console(markup=False, emoji=False, highlight=False).print(table)
