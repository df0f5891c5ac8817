"""Runs Python as on a GPU machine that has little more than torch, and no GPU."""

import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PRESENT = ("torch", "torchvision", "transformers", "numpy", "cuda-bindings", "pytest")
CARRIED = ("opencv-python-headless",)
ABSENT = ("pydantic",)
"""Only the newest typer requires it, for transformers' own command, so a machine may lack it."""
ROOT = Path(__file__).parents[2]


def link_packages(folder):
    """Fill `folder` with links to those distributions and all that they require."""
    waiting, seen = [(name, "") for name in PRESENT + CARRIED], set()
    while waiting:
        name, extra = wanted = waiting.pop()
        if wanted in seen or name in ABSENT:
            continue
        seen.add(wanted)
        # torch's CPU build comes without cuda-bindings.
        for distribution in metadata.distributions(name=name):
            paths = distribution.read_text("RECORD").splitlines()
            for top in {path.split(",")[0].split("/")[0] for path in paths} - {"..", "__pycache__"}:
                if not (folder / top).is_symlink():
                    (folder / top).symlink_to(distribution.locate_file(top))
            for needed in map(Requirement, distribution.requires or ()):
                if not needed.marker or needed.marker.evaluate({"extra": extra}):
                    waiting += [(canonicalize_name(needed.name), x) for x in ("", *needed.extras)]


def run_python(packages, *arguments):
    """`-S` leaves out site-packages, so that `packages` is all there is."""
    settings = {
        "PYTHONPATH": os.pathsep.join([str(ROOT / "app"), str(packages)]),
        "CUDA_VISIBLE_DEVICES": "",
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(packages / "no-models"),
    }
    command = [sys.executable, "-S", *arguments]
    return subprocess.run(
        command, env=os.environ | settings, cwd=ROOT, capture_output=True, text=True
    )
