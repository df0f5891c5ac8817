"""What a site file, a CSV row or Frigate's config says about one camera."""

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
    notes: tuple[str, ...] = ()
    """Sentences on what the file says of it that is left out, or means something else here."""

    def mistake(self, cause: str) -> ConfigError:
        return mistake(self.path, self.line, cause)


@dataclass(frozen=True, slots=True)
class CameraFile:
    """A file of cameras to import, once read."""

    path: Path
    entries: tuple[CameraEntry, ...]
    left_out: tuple[str, ...] = ()
    """Sentences on what belongs to none of the entries, such as a column that is ignored."""
    missing_variables: tuple[str, ...] = ()
    """Streams need these, and are left out for want of them."""

    def check_complete(self, how_to_give: str) -> None:
        """A preview may lack variables, or every camera. An import may not."""
        if self.missing_variables:
            names = ", ".join(self.missing_variables)
            raise mistake(self.path, None, f"it needs a value for {names}. {how_to_give}")
        if not self.entries:
            raise mistake(self.path, None, f"no camera can be imported. {self.left_out[0]}")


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
