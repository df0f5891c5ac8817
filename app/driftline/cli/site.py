"""`--config`, `driftline check` and `driftline import-cameras`."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from driftline.cli import options
from driftline.config.site import SiteConfig
from driftline.domain.cameras import DEFAULT_FPS, DEFAULT_SLO_MS, CameraSpec
from driftline.domain.errors import ConfigError
from driftline.engine.camera_options import CameraOptions, as_known, require_regions

if TYPE_CHECKING:
    from driftline.engine.camera_list import Change
    from driftline.storage.store import Store

log = logging.getLogger(__name__)


def _load(path: str) -> SiteConfig:
    from driftline.config.site_file import load_site

    return load_site(path)


def _as_defaults(context: typer.Context, config: SiteConfig | None) -> SiteConfig | None:
    """The file only supplies the defaults of the command's flags, so a flag wins over it."""
    if config:
        context.default_map = dict(config.flags)
    return config


Config = Annotated[
    SiteConfig | None,
    typer.Option(
        help="A site file: settings, cameras and destinations. Flags win over it.",
        metavar="FILE",
        parser=_load,
        callback=_as_defaults,
        is_eager=True,
    ),
]


def cameras_to_serve(
    config: SiteConfig | None,
    chosen: CameraOptions,
    typed: Sequence[CameraSpec],
    store: "Store",
    *,
    or_sample: bool = True,
) -> list[CameraSpec]:
    """The file's cameras and then the command line's, each in its place among the stored ones."""
    from driftline.engine.roster import merged

    typed = as_known(typed, store)
    stored = store.cameras.list()
    changes = _listed(config, chosen, stored)
    specs = [change.spec for change in changes]
    known = {spec.name: spec for spec in (*stored, *specs)}
    for spec in typed if typed or known or not or_sample else chosen.cameras(["sample"]):
        placed = merged(spec, list(known.values()))
        known[placed.name] = placed
        specs = [*(other for other in specs if other.name != placed.name), placed]
    for change in changes:
        if changed := ", ".join(change.changed):
            log.info("%s: the site file changes its %s.", change.spec.name, changed)
    listed = {spec.name for spec in specs}
    for name in (spec.name for spec in stored if config and spec.name not in listed):
        if config and config.removes_unlisted:
            store.cameras.remove(name)
            log.info("%s: removed, not being in the site file. Its labels and models stay.", name)
        elif changes:
            log.info("%s: kept, though it is not in the site file.", name)
    return specs


def cameras_to_run(
    config: SiteConfig | None, chosen: CameraOptions, sources: Sequence[str]
) -> list[CameraSpec]:
    """The command line's sources, or if it has none, the file's cameras that are not paused."""
    specs = chosen.cameras(sources) or [
        change.spec for change in _listed(config, chosen, ()) if not change.spec.paused
    ]
    if not specs:
        raise ConfigError("There is nothing to run. Name a source, or a --config with cameras.")
    require_regions(specs)
    return specs


def check(
    file: Annotated[Path, typer.Argument(help="A site file.")], data_dir: options.DataDir = None
) -> None:
    """Check a site file, and show what it says. Starts nothing and changes nothing."""
    from driftline.cli.site_faults import dashboard_cameras, refuse_filters, refuse_unknown_objects
    from driftline.config.repository import model_folders, parse_resources
    from driftline.config.text_file import mistake
    from driftline.media.credentials import mask_secrets
    from driftline.outputs.traces.settings import trace_settings

    config = _load(str(file))
    given = config.flags.get
    # `serve` checks these as flags, since only then is it known which of them a flag replaces.
    parse_resources(given("rate_limit_resource", ()))
    trace_settings(given("trace_file"), given("trace_rate"), given("trace_level"))
    if repository := given("model_repository"):
        model_folders(repository)
    for key in ("tls_cert", "tls_key"):
        if (path := given(key)) and not os.access(path, os.R_OK):
            raise mistake(file, None, f"{key}: cannot read {path}. Check the path.")
    chosen = CameraOptions(
        given("pipeline", "traffic"), given("fps", DEFAULT_FPS), given("slo_ms", DEFAULT_SLO_MS)
    )
    lines = [
        f"{name}: {each}"
        for name, value in config.flags.items()
        for each in (value if isinstance(value, list) else [value])
    ]
    lines += [f"camera {_describe(change.spec)}" for change in _listed(config, chosen, ())]
    lines += [f"destination {each.name}: {each.target.origin}" for each in config.destinations]
    stored = dashboard_cameras(config, data_dir)
    listed = _listed(config, chosen, stored.specs if stored else ())
    refuse_unknown_objects(config, listed)
    refuse_filters(config, listed, stored)
    print(*map(mask_secrets, lines), f"{file} is valid.", sep="\n")


def import_cameras(
    file: Annotated[
        Path,
        typer.Argument(help="A CSV file with the columns name and source, or Frigate's config."),
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change.")] = False,
    config: Config = None,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
    pipeline: options.PipelineName = "traffic",
    fps: options.Fps = DEFAULT_FPS,
    slo_ms: options.SloMs = DEFAULT_SLO_MS,
) -> None:
    """Add or update cameras from a CSV file or Frigate's config, for the next `serve` to start."""
    from driftline.config.camera_file import read_cameras
    from driftline.engine.camera_list import LocalReach, as_stored, plan
    from driftline.storage.store import Store

    listed = read_cameras(file, variables=os.environ)
    how_to_give = "Set each as an environment variable, as Frigate has it."
    if not dry_run:
        listed.check_complete(how_to_give)
    defaults = _defaults(CameraOptions(pipeline, fps, slo_ms))
    with Store.open(data_dir, database_url) as store:
        changes = plan(listed.entries, store.cameras.list(), defaults, LocalReach(file))
        changes = as_stored(changes, store.cameras)
        if not dry_run:
            store.cameras.save_all([change.spec for change in changes])
    for change in changes:
        print(f"{change.outcome} {_describe(change.spec)}")
        for note in change.entry.notes:
            print(f"  - {note}")
    for sentence in listed.left_out:
        print(sentence)
    if listed.missing_variables:
        print(f"These have no value: {', '.join(listed.missing_variables)}. {how_to_give}")
    if dry_run:
        print("Nothing was saved.")
    elif config and config.removes_unlisted:
        print(f"{config.path} has `unlisted_cameras: remove`. List them there too, or change that.")


def _listed(
    config: SiteConfig | None, chosen: CameraOptions, stored: Sequence[CameraSpec]
) -> "list[Change]":
    from driftline.engine.camera_list import LocalReach, plan

    if config is None:
        return []
    return plan(config.cameras, stored, _defaults(chosen), LocalReach(config.path), reset=True)


def _defaults(chosen: CameraOptions) -> dict[str, Any]:
    (spec,) = chosen.cameras(["sample"])
    given = {"regions": spec.regions, "approve_first": spec.approve_first}
    always = {"pipeline": spec.pipeline, "fps": spec.fps, "slo_ms": spec.slo_ms}
    return always | {key: value for key, value in given.items() if value}


def _describe(spec: CameraSpec) -> str:
    from driftline.media.credentials import mask_secrets

    layout = spec.layout
    counts = {
        "regions": spec.regions,
        "zones": layout.zones,
        "lines": layout.lines,
        "ignore masks": layout.ignore,
        "privacy masks": layout.privacy,
    }
    parts = [mask_secrets(spec.source), spec.pipeline, f"{spec.fps:g} fps", f"{spec.slo_ms:g} ms"]
    if spec.looks_for:
        parts.append(f"looks for ({', '.join(spec.looks_for)})")
    if not spec.clips:
        parts.append("no clips")
    elif spec.clip_source:
        parts.append(f"clips from {mask_secrets(spec.clip_source)}")
    parts += [f"{sort}: {len(shapes)}" for sort, shapes in counts.items() if shapes]
    return f"{spec.name}: {', '.join(parts)}{', paused' if spec.paused else ''}"
