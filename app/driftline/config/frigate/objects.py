"""Frigate's labels, as a bundled pipeline and what a camera looks for in it."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

from driftline.config.pipelines import load_pipeline
from driftline.domain.detector_classes import COCO, find_class

PERSON = "person"
_CAR = "car"
"""Frigate's default model calls a truck a car too, so this stands for every vehicle."""
_VEHICLE = "vehicle"
_GENERAL = "general"


def is_known(label: str) -> bool:
    """Whether the bundled detector can find it. Frigate+ has more, such as `package`."""
    return find_class(label, COCO) is not None


def settings_for(tracked: Collection[str]) -> dict[str, Any]:
    """The `pipeline` and `looks_for` that find these known labels."""
    names = set(names_for(tracked))
    if names == {PERSON}:
        return {"pipeline": "people", "looks_for": None}
    # In the order in which the dashboard stores them, so that saving its form changes nothing.
    usual = [name for name in _groups() if name in names]
    return {"pipeline": _GENERAL, "looks_for": (*usual, *sorted(names - set(usual)))}


def names_for(labels: Iterable[str]) -> tuple[str, ...]:
    """Driftline's names for those of the labels that are known."""
    rows = (find_class(label, COCO) for label in labels)
    classes = [COCO[row] for row in rows if row is not None]
    vehicles = _groups()[_VEHICLE] if _CAR in classes else ()
    return tuple(dict.fromkeys(_VEHICLE if name in vehicles else name for name in classes))


@cache
def _groups() -> dict[str, tuple[str, ...]]:
    detect = load_pipeline(_GENERAL).detect
    assert detect is not None
    return {each.label: each.sources for each in detect.objects}
