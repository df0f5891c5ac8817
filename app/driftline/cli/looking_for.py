"""Says what cameras look for, since a default that finds only vehicles may surprise."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from driftline.config.camera_pipeline import camera_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError
from driftline.domain.pipeline import Pipeline

_MOST_NAMED = 3


def looking_for(specs: Sequence[CameraSpec]) -> list[str]:
    """A line for all the cameras that look for the same. Reads their pipeline files."""
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for spec in specs:
        with suppress(ConfigError):  # The camera says what is wrong with its file.
            alike[_wanted(camera_pipeline(spec))].append(spec.name)
    lines = []
    for what, names in alike.items():
        who = ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} cameras"
        lines.append(f"Looking for {what} on {who}.")
    return lines


def _wanted(pipeline: Pipeline) -> str:
    objects = ", ".join(pipeline.detect.labels if pipeline.detect else ())
    stages = (stage for stage in pipeline.classifiers if stage.classes)
    classes = "; ".join(f"{stage.name}: {', '.join(stage.classes)}" for stage in stages)
    return f"{objects} ({classes})" if objects and classes else objects or classes or "nothing"
