"""The public Python API. Its names and fields are a promise; importing it loads no library."""

import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from driftline.domain.errors import UserError


class DriftlineError(Exception):
    """Something that the caller can fix. The message names the cause and the fix."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Attribute:
    """A classifier's answer about an object."""

    label: str
    score: float


@dataclass(frozen=True, slots=True, kw_only=True)
class DetectedObject:
    """An object in a frame, or a fixed region."""

    box: tuple[float, float, float, float]
    """x1, y1, x2, y2 in the pixels of the upright frame."""
    label: str
    score: float
    track: int | None
    attributes: Mapping[str, Attribute]
    """By the name of the classify stage."""
    region: str | None = None
    """A fixed region's name."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    """What became of one frame: a line of `driftline run --out`."""

    camera: str
    frame: int
    time: float
    """Seconds since the camera started."""
    status: Literal["on_time", "late", "dropped", "warming", "skipped"]
    latency_ms: float | None
    """None for a frame that was not analysed."""
    served_by: Mapping[str, str]
    """The model that answered, by stage."""
    width: int
    height: int
    objects: tuple[DetectedObject, ...]
    image: str | None = None
    """The file's name, for a frame from a folder of images."""


def analyse(
    source: str | os.PathLike[str],
    pipeline: str | os.PathLike[str] = "people",
    *,
    data_dir: str | os.PathLike[str] | None = None,
    duration: float | None = None,
    fps: float = 5.0,
    regions: str | os.PathLike[str] | None = None,
) -> Generator[Result, None, None]:
    """Yield a `Result` for each frame of a source, as `driftline run` would write it.

    `source` is a video file, a folder of images, a camera's address or "sample". `pipeline` is a
    bundled one's name, or a YAML file. What is learned is kept in `data_dir`, for the next call.
    `duration` is in seconds of video. `fps` frames a second are analysed, and the rest are
    `skipped`. `regions` is the file of fixed regions that a pipeline such as "parking" needs.

    The engine starts with the first result that is asked for. It stops, and saves, when the source
    ends or the generator is closed or dropped. The call and the loop both raise `DriftlineError`.
    """
    from driftline.background_run import results_of
    from driftline.domain.cameras import DEFAULT_SLO_MS
    from driftline.engine.camera_options import CameraOptions, check_duration, require_regions
    from driftline.storage.folder import data_folder

    with _public_errors():
        check_duration(duration)
        regions_file = Path(regions) if regions else None
        chosen = CameraOptions(_as_text(pipeline), fps, DEFAULT_SLO_MS, regions_file)
        specs = chosen.cameras([_as_text(source)])
        require_regions(specs)
    folder = data_folder(Path(data_dir) if data_dir else None).resolve()

    def results() -> Generator[Result, None, None]:
        with _public_errors(), closing(results_of(specs, folder, duration)) as found:
            for result in found:
                yield _from_line(result.to_json())

    return results()


def _as_text(given: str | os.PathLike[str]) -> str:
    """A path is always a file, even if it is named like the sample or a bundled pipeline."""
    return given if isinstance(given, str) else str(Path(given).expanduser().absolute())


@contextmanager
def _public_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise DriftlineError(str(error)) from None


def _from_line(line: dict[str, Any]) -> Result:
    for found in line["objects"]:
        found["box"] = tuple(found["box"])
        found["attributes"] = {
            stage: Attribute(**answer) for stage, answer in found["attributes"].items()
        }
    line["objects"] = tuple(DetectedObject(**found) for found in line["objects"])
    return Result(**line)
