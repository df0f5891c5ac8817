"""A site file, once read. Cheap to import, unlike its reader in `site_file`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from driftline.config.camera_entry import CameraEntry
from driftline.domain.destinations import Destination


@dataclass(frozen=True, slots=True)
class SiteConfig:
    path: Path
    flags: Mapping[str, Any] = field(repr=False)
    """The settings that it gives, by the name of the flag that each stands in for."""
    cameras: tuple[CameraEntry, ...]
    removes_unlisted: bool
    destinations: tuple[Destination, ...] = field(repr=False)
