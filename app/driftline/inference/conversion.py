"""Makes a model's cache entry: its ONNX graphs, and the reference's answer to check them against.

Tracing a model imports libraries that take a gigabyte and never give it back, and holds the GIL
for seconds. So it is done once, in a child process, which is this module run as a program.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from driftline.domain.errors import ModelError, UserError
from driftline.inference.backends.interface import Array, Target, summarise
from driftline.inference.cache import drafting, keep_if_whole, read_record, write_record
from driftline.inference.profiler import Agreement, ProbeBatch, Trial, save_trials

_FACTS = "facts.json"
_PROBE = "probe.npz"
_FAILURE = "failure.txt"
REFERENCE_TRIAL = "reference.json"


@dataclass(frozen=True, slots=True, eq=False)
class Conversion:
    facts: Mapping[str, Any]
    """What its users must know about the model, as JSON, so that they need not load it."""
    pixels: Array
    expected: Sequence[Array]
    """The reference's outputs for `pixels`."""
    torch_ms: float | None
    """What torch took over `pixels`, where it is the reference."""


Recipe = Callable[[Path], Conversion]
"""Writes a model's graphs, if it can be exported, into the folder that it is given."""


def convert(name: str, recipe: Recipe, entry: Path, *, isolate: bool) -> Any:
    """Make the cache entry from `recipe`, and return the model's facts.

    With `isolate`, the recipe must be picklable.
    """
    with drafting(entry) as draft:
        if isolate:
            _write_in_child(name, recipe, draft)
        else:
            _write(name, recipe, draft)
        return read_record(draft / _FACTS)


def cached_facts(entry: Path) -> Any:
    """What `convert` returned, or None if the entry is missing or was damaged."""
    return read_record(entry / _FACTS) if keep_if_whole(entry) else None


def graph_path(entry: Path, graph: str) -> Path:
    return entry / f"{graph}.onnx"


def exported(entry: Path, graph: str) -> Path | None:
    return path if (path := graph_path(entry, graph)).is_file() else None


def load_probe(entry: Path, agrees: Agreement) -> ProbeBatch:
    with np.load(entry / _PROBE) as arrays:
        pixels, *expected = (arrays[name] for name in arrays.files)
    return ProbeBatch([pixels], expected, agrees)


def _write(name: str, recipe: Recipe, folder: Path) -> None:
    try:
        conversion = recipe(folder)
    except (UserError, OSError):
        raise
    except Exception as error:  # A user's model can fail anywhere inside its library.
        raise ModelError(
            f"Model {name} cannot be loaded: {summarise(error)}. "
            "Check `source` and `size` in its manifest."
        ) from error
    np.savez(folder / _PROBE, conversion.pixels, *conversion.expected)
    if conversion.torch_ms is not None:
        save_trials(folder / REFERENCE_TRIAL, [Trial(Target("torch"), conversion.torch_ms)])
    write_record(folder / _FACTS, conversion.facts)


def _write_in_child(name: str, recipe: Recipe, folder: Path) -> None:
    # Its own session keeps Ctrl-C from it. It ends when its standard input closes.
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    ) as child:
        assert child.stdin is not None
        child.stdin.write(pickle.dumps((name, recipe, folder)))
        child.stdin.flush()
        child.wait()
    if (folder / _FAILURE).exists():
        raise ModelError((folder / _FAILURE).read_text())
    if child.returncode:
        raise ModelError(
            f"Converting model {name} ended with status {child.returncode}. "
            "Check that there is enough free memory and disk space for it."
        )


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main() -> None:
    name, recipe, folder = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        _write(name, recipe, folder)
    except UserError as error:
        (folder / _FAILURE).write_text(str(error))
    except OSError:
        os._exit(1)
    # Taking torch down in good order would cost another second.
    os._exit(0)


if __name__ == "__main__":
    _main()
