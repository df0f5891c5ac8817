"""Reads the site file: settings, cameras and destinations, with variables for their secrets."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, StringConstraints

from driftline.config.camera_entry import CameraEntry, distinct
from driftline.config.cameras import MAX_FPS, MAX_SLO_MS, MIN_FPS, MIN_SLO_MS
from driftline.config.destinations import read_destinations
from driftline.config.layout import LayoutSchema
from driftline.config.names import tidy
from driftline.config.regions import RegionSchema, check_regions, load_regions
from driftline.config.schema import ANY_CASE, Schema, named
from driftline.config.site import SiteConfig
from driftline.config.site_settings import Settings, flags
from driftline.config.variables import expand
from driftline.config.yaml_file import Place, YamlFile
from driftline.domain.cameras import Region
from driftline.domain.errors import ConfigError

_PLAIN = {"pipeline", "fps", "slo_ms", "paused", "approve_first", "slow_to_learn", "clips"}


class _Camera(Schema):
    name: Annotated[str, named("camera")] | None = None
    source: str
    username: str | None = None
    password: Annotated[str, StringConstraints(strip_whitespace=False)] | None = None
    pipeline: str | None = None
    fps: float | None = Field(default=None, ge=MIN_FPS, le=MAX_FPS)
    slo_ms: float | None = Field(default=None, ge=MIN_SLO_MS, le=MAX_SLO_MS)
    paused: bool | None = None
    approve_first: bool | None = None
    slow_to_learn: bool | None = None
    clips: bool | None = None
    clip_source: str | None = None
    regions: JsonValue = None
    layout: LayoutSchema | None = None


class _Site(Settings):
    cameras: JsonValue = None
    unlisted_cameras: Annotated[Literal["keep", "remove"], ANY_CASE] = "keep"
    destinations: JsonValue = None


def load_site(path: Path | str, environment: Mapping[str, str] = os.environ) -> SiteConfig:
    """Raises `ConfigError`, with the file and line. No source is opened."""
    file = YamlFile(path, partial(expand, environment=environment))
    written = file.validate(_Site)
    return SiteConfig(
        file.path,
        flags(file, written),
        distinct(_cameras(file, written.cameras)),
        written.unlisted_cameras == "remove",
        read_destinations(file),
    )


def _cameras(file: YamlFile, written: JsonValue) -> Iterator[CameraEntry]:
    """A list in which each has a `name`, or a mapping from names, as in Frigate."""
    if written is None:
        return
    if not isinstance(written, list | dict):
        raise file.mistake(("cameras",), "this should be names, each with a `source:` under it.")
    for key in written if isinstance(written, dict) else range(len(written)):
        place = ("cameras", key)
        camera = file.validate(_Camera, place)
        name = tidy(key) if isinstance(key, str) else camera.name
        if name is None:
            raise file.mistake(place, "the key 'name' is missing or empty. Add it.")
        if camera.name not in (None, name):
            raise file.mistake((*place, "name"), "the camera is named already. Remove this.")
        settings: dict[str, Any] = camera.model_dump(include=_PLAIN, exclude_none=True)
        if camera.regions is not None:
            settings["regions"] = _regions(file, (*place, "regions"))
        yield CameraEntry(
            file.path,
            file.line(place),
            name,
            camera.source,
            camera.username,
            camera.password,
            settings,
            _shapes(camera.layout) if camera.layout else {},
            camera.clip_source,
        )


def _shapes(written: LayoutSchema) -> dict[str, Any]:
    layout = written.layout()
    return {sort: getattr(layout, sort) for sort in written.model_fields_set - {"frame_size"}}


def _regions(file: YamlFile, place: Place) -> tuple[Region, ...]:
    """Written out, or the path of their own file."""
    written = file.value(place)
    boxes = [] if isinstance(written, str) else file.validate(list[RegionSchema], place)
    try:
        if isinstance(written, str):
            return load_regions(file.resolve(written.strip()))
        return check_regions([box.region() for box in boxes])
    except ConfigError as error:
        raise file.mistake(place, str(error)) from None
