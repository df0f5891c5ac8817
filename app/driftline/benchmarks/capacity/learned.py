"""Data folders in which one camera of each kind of scene has learned, and copies of its models.

Another release's folder may be in an older format, which `Store` would upgrade. So the three
tables of models, which all formats share, are read and written as they are.
"""

import json
import logging
import shutil
import sqlite3
import subprocess
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from driftline.benchmarks.capacity.scenes import Footage
from driftline.benchmarks.live import Learned, Models
from driftline.benchmarks.serve_process import ServeProcess, interpreter, serve_process
from driftline.domain.errors import ConfigError
from driftline.storage.blobs import new_key
from driftline.storage.folder import unusable
from driftline.storage.folder_blobs import FOLDER_NAME
from driftline.storage.migrate import FORMAT_VERSION
from driftline.storage.sqlite import FILE_NAME

log = logging.getLogger(__name__)

_REFINE_S = 15
"""For which a camera learns on once it is trusted."""
_LIMIT_S = 600
_SHOWN_OBJECTS = 2  # One may be a mistake of the teacher's.
_SERVING = """
    SELECT used.pipeline, used.stage, models.state, versions.condition, versions.weights_key
    FROM camera_models AS used
    JOIN models ON models.id = used.model
    JOIN versions ON versions.model = used.model AND versions.state = 'serving'
    WHERE used.camera = ?
"""


class LearnedFolder:
    """Releases whose data has the same format share one, and so start from the same models.

    `python` has the release that learns whatever is not in the folder yet. None is this one.
    """

    def __init__(self, root: Path, cache: Path, python: Path | None = None) -> None:
        self.path = root / f"format-{_data_format(python)}"
        self.python = python
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / "cache").unlink(missing_ok=True)
            (self.path / "cache").symlink_to(cache.absolute())
        except OSError as error:
            raise unusable(root, error) from None

    def kinds(self) -> list[str]:
        """Those that have been learned."""
        return sorted(path.stem for path in self.path.glob("*.learned"))

    def learn(self, scene: Footage, frames: int | None = None) -> float | None:
        """From nothing, alone, in real time, and until it has seen `frames` if that is given.

        Returns how long its student took to earn trust, or None if its kind was learned before.
        """
        if scene.kind in self.kinds():
            return None
        log.info("Learning %s", scene.kind)
        if (self.path / FILE_NAME).exists():  # A run that was stopped may have learned a part.
            with _database(self.path) as database:
                database.execute("DELETE FROM camera_models WHERE camera = ?", [_first(scene)])
        cameras = {_first(scene): (str(scene.clip.absolute()), scene.pipeline)}
        with serve_cameras(self.path, cameras, self.python) as server:
            began_s = time.monotonic()

            def camera() -> Any:
                return server.get("/api/cameras")[0]

            server.wait_for("a trusted student", lambda: is_trusted(camera()), _LIMIT_S)
            trusted_s = time.monotonic() - began_s
            if frames is None:
                time.sleep(_REFINE_S)
            else:
                server.wait_for(
                    "the clip's end", lambda: sum(camera()["frames"].values()) >= frames
                )
            server.wait_for("a trusted student", lambda: is_trusted(camera()), _LIMIT_S)
        (self.path / f"{scene.kind}.learned").touch()
        return round(trusted_s, 1)

    def models(self, scene: Footage) -> Models:
        return {stage: learned for (_, stage), learned in self._serving(scene).items()}

    def copy_to(self, folder: Path, scenes: Sequence[Footage]) -> None:
        """Make a data folder in which a camera named after each scene has its kind's models.

        It has their weights and trust alone, so it begins a new round of learning.
        """
        shutil.copytree(self.path, folder, symlinks=True)
        with _database(folder) as database:
            for scene in scenes:
                for (pipeline, stage), learned in self._serving(scene).items():
                    model = _add_model(database, folder, learned)
                    database.execute(
                        "INSERT INTO camera_models (camera, pipeline, stage, model) "
                        "VALUES (?, ?, ?, ?)",
                        (scene.name, pipeline, stage, model),
                    )

    def _serving(self, scene: Footage) -> dict[tuple[str, str], Learned]:
        """By pipeline and stage."""
        with _database(self.path) as database:
            rows = database.execute(_SERVING, [_first(scene)]).fetchall()
        found = {}
        for pipeline, stage, text, condition, key in rows:
            state = json.loads(text)
            trust = state["conditions"][str(condition)].get("trust")
            weights = (self.path / FOLDER_NAME / key).read_bytes()
            found[pipeline, stage] = Learned(weights, state.get("size"), trust)
        return found


@contextmanager
def serve_cameras(
    folder: Path,
    cameras: Mapping[str, tuple[str, str]],
    python: Path | None,
    arguments: Sequence[object] = (),
) -> Iterator[ServeProcess]:
    """Only these, each a source and a pipeline. Admission refuses none that a site file lists."""
    listed = {
        name: {"source": source, "pipeline": pipeline}
        for name, (source, pipeline) in cameras.items()
    }
    site = folder / "site.json"
    site.write_text(json.dumps({"unlisted_cameras": "remove", "cameras": listed}))
    arguments = ("--config", site, "--data-dir", folder, *arguments)
    with serve_process(arguments, folder / "serve.log", python) as server:
        yield server


def is_trusted(camera: Any) -> bool:
    """Of a camera as the API gives it: whether its student serves all that it has seen move."""
    if camera["state"] != "live":
        return False
    if "detector" not in camera:  # Such a release is live only once its student serves.
        return True
    classes = camera["detector"]["classes"] if camera["detector"] else ()
    shown = [x["trusted"] for x in classes if x["trusted"] or x["objects"] >= _SHOWN_OBJECTS]
    return bool(shown) and all(shown)


def _first(scene: Footage) -> str:
    return f"first-{scene.kind}"


def _add_model(database: sqlite3.Connection, folder: Path, learned: Learned) -> str:
    model = uuid.uuid4().hex
    key = new_key(f"weights/{model}", ".bin")
    path = folder / FOLDER_NAME / key
    path.parent.mkdir(parents=True)
    path.write_bytes(learned.weights)
    state = {"size": learned.size, "conditions": {"1": {"version": 1, "trust": learned.trust}}}
    database.execute(
        "INSERT INTO models (id, pinned, classes, last_number, state) VALUES (?, 0, '[]', 1, ?)",
        (model, json.dumps(state)),
    )
    database.execute(
        "INSERT INTO versions (model, number, condition, state, created_at, weights_key, "
        "people_labels) VALUES (?, 1, 1, 'serving', ?, ?, 0)",
        (model, time.time(), key),
    )
    return model


@contextmanager
def _database(folder: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(folder / FILE_NAME)) as database, database:
        yield database


def _data_format(python: Path | None) -> int:
    if python is None:
        return FORMAT_VERSION
    script = "from driftline.storage.migrate import FORMAT_VERSION; print(FORMAT_VERSION)"
    command = [*interpreter(python), "-c", script]
    try:
        return int(subprocess.run(command, capture_output=True, check=True).stdout)
    except OSError as error:
        cause = f"Cannot run {python}: {error.strerror}"
    except (subprocess.CalledProcessError, ValueError):
        cause = f"{python} has no release of Driftline installed"
    raise ConfigError(f"{cause}. Check --baseline-python.")
