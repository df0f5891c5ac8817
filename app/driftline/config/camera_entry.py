"""What a site file or a CSV row says about one camera."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from driftline.config.text_file import mistake
from driftline.domain.errors import ConfigError

MAX_CAMERAS = 500


@dataclass(frozen=True, slots=True)
class CameraEntry:
    path: Path
    line: int
    name: str
    source: str = field(repr=False)
    """As typed. A path in it is not yet resolved."""
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The fields of `CameraSpec` that it gives. A `pipeline` is as typed."""
    layout: Mapping[str, Any] = field(default_factory=dict)
    """The fields of `Layout` that it gives."""
    clip_source: str | None = field(default=None, repr=False)
    """As typed. Empty clears the stored one, and None leaves it."""

    def mistake(self, cause: str) -> ConfigError:
        return mistake(self.path, self.line, cause)


def distinct(entries: Iterable[CameraEntry]) -> tuple[CameraEntry, ...]:
    """Raises `ConfigError` at a name's second use, or past the limit."""
    by_name: dict[str, CameraEntry] = {}
    for entry in entries:
        first = by_name.setdefault(entry.name, entry)
        if first is not entry:
            raise entry.mistake(
                f"the camera {entry.name!r} is also on line {first.line}. Rename one of them."
            )
        if len(by_name) > MAX_CAMERAS:
            raise entry.mistake(f"there are over {MAX_CAMERAS} cameras. List at most that many.")
    return tuple(by_name.values())
