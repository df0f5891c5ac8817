"""What a list of cameras, from a site file or an import, changes among those that a site has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, Protocol

from driftline.config.camera_entry import CameraEntry
from driftline.config.cameras import check_camera
from driftline.config.catalogue import is_path
from driftline.config.pipelines import load_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import UserError
from driftline.domain.layout import Layout
from driftline.engine.roster import seeded, with_taught_regions
from driftline.media.credentials import with_credentials
from driftline.media.main_stream import check_main_stream, with_login_of
from driftline.media.source_check import check_source
from driftline.media.sources import SourceKind, is_synthetic, parse_source, with_seed
from driftline.storage.cameras import Cameras

Outcome = Literal["added", "updated", "unchanged"]


@dataclass(frozen=True, slots=True)
class Change:
    entry: CameraEntry
    spec: CameraSpec
    old: CameraSpec | None

    @property
    def outcome(self) -> Outcome:
        return "added" if self.old is None else "unchanged" if self.old == self.spec else "updated"

    @property
    def changed(self) -> list[str]:
        """The settings in which it differs from the stored camera."""
        old = self.old or self.spec
        names = (field.name for field in fields(CameraSpec))
        return [name for name in names if getattr(old, name) != getattr(self.spec, name)]


class Reach(Protocol):
    """What a list may name, which depends on who sent it. Refusals are `UserError`s."""

    def source(self, entry: CameraEntry, stored: str | None) -> str: ...

    def pipeline(self, typed: str) -> str: ...


class LocalReach:
    """For a file on the server's own disk. Its paths are relative to its folder."""

    def __init__(self, file: Path) -> None:
        self._folder = file.absolute().parent
        self._loaded: set[str] = set()

    def source(self, entry: CameraEntry, stored: str | None) -> str:
        text = with_credentials(entry.source, entry.username, entry.password)
        if parse_source(text).kind in (SourceKind.FILE, SourceKind.FOLDER):
            text = self._path(text)
        if text != stored:  # A share that is down for now must not keep the whole site down.
            check_source(text)
        return text

    def pipeline(self, typed: str) -> str:
        reference = self._path(typed) if is_path(typed) else typed
        if reference not in self._loaded:
            load_pipeline(reference)
            self._loaded.add(reference)
        return reference

    def _path(self, typed: str) -> str:
        return str(self._folder / (Path.home() / typed[2:] if typed.startswith("~/") else typed))


def plan(
    entries: Sequence[CameraEntry],
    stored: Sequence[CameraSpec],
    defaults: Mapping[str, Any],
    reach: Reach,
    *,
    reset: bool = False,
) -> list[Change]:
    """Cameras are matched by name, and keep the settings that an entry leaves out. Blocks.

    With `reset`, a stored camera loses its login and takes the `defaults`, as a new one does.
    Raises `ConfigError`, with the entry's file and line.
    """
    by_name = {spec.name: spec for spec in stored}
    changes = []
    for entry in entries:
        old = by_name.get(entry.name)
        base = old or CameraSpec(entry.name, "", "")
        settings = {**(defaults if reset or old is None else {}), **entry.settings}
        try:
            if "pipeline" in entry.settings:
                typed = settings["pipeline"]
                settings["pipeline"] = reach.pipeline(typed if is_path(typed) else typed.lower())
            source = reach.source(entry, old.source if old else None)
            if old and not reset:
                source = _with_its_password(source, old.source)
            if "regions" in settings:
                settings["regions"] = with_taught_regions(settings["regions"], base)
            if settings.get("pipeline", base.pipeline) != base.pipeline:
                settings.setdefault("looks_for", None)
            spec = replace(
                base,
                source=_with_its_street(source, base.source, list(by_name.values())),
                clip_source=_main_stream(entry, source, base, reach, reset),
                layout=_layout(entry, base.layout, reset),
                **settings,
            )
            by_name[entry.name] = check_camera(spec)
        except UserError as error:
            raise entry.mistake(str(error)) from None
        changes.append(Change(entry, spec, old))
    return changes


def as_stored(changes: Sequence[Change], cameras: Cameras) -> list[Change]:
    """For a preview: a new camera gets the shapes of a removed one of its name. Blocks."""
    return [
        each if each.old else replace(each, spec=cameras.with_kept_drawings(each.spec))
        for each in changes
    ]


def _layout(entry: CameraEntry, stored: Layout, reset: bool) -> Layout:
    """An import replaces a zone of the same name, and removes nothing that was drawn here."""
    given = replace(stored, **entry.layout)
    if reset:
        return given
    zones = {zone.name.casefold(): zone for zone in (*stored.zones, *given.zones)}
    added = tuple(mask for mask in given.ignore if mask not in stored.ignore)
    return replace(given, zones=tuple(zones.values()), ignore=stored.ignore + added)


def _main_stream(
    entry: CameraEntry, source: str, base: CameraSpec, reach: Reach, reset: bool
) -> str | None:
    """The entry's login is for both of its streams."""
    main = stored = base.clip_source
    if entry.clip_source is not None:
        if not (typed := entry.clip_source.strip()):
            return None
        main = reach.source(replace(entry, source=check_main_stream(typed)), stored)
        if stored and not reset:
            main = _with_its_password(main, stored)
    return with_login_of(main, source, base.source)


def _with_its_password(source: str, stored: str) -> str:
    """A list that has no passwords must not erase them, nor send one to another host or user."""
    new, old = parse_source(source).address, parse_source(stored).address
    if new and old and (new.scheme, new.place) == (old.scheme, old.place):
        user = old.login.partition(":")[0]
        if new.login in ("", user, f"{user}:"):
            return replace(new, login=old.login).url
    return source


def _with_its_street(source: str, stored: str, others: Sequence[CameraSpec]) -> str:
    """A sample camera keeps the seed that it was given, or it would learn anew at each start."""
    if not is_synthetic(source):
        return source
    sample = parse_source(stored).sample if is_synthetic(stored) else None
    return with_seed(source, sample.seed) if sample else seeded(source, others)
