"""What in a site can never match or be found. `check` refuses that, and `serve` warns of it."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from driftline.config.camera_pipeline import camera_pipeline
from driftline.config.filter_check import CameraTerms, destination_faults, layout_faults
from driftline.config.pipelines import load_pipeline
from driftline.config.site import SiteConfig
from driftline.config.text_file import mistake
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError, ModelError, StorageError
from driftline.engine.camera_list import Change
from driftline.storage.folder import data_folder
from driftline.storage.peek import StoredCameras, peek_at_cameras, stored_cameras
from driftline.storage.store import Store

log = logging.getLogger(__name__)


def dashboard_cameras(config: SiteConfig, data_dir: Path | None) -> StoredCameras | None:
    """None, with a warning, where they cannot be known."""
    try:
        if config.flags.get("database_url") or os.environ.get("DRIFTLINE_DATABASE_URL"):
            raise StorageError("`check` does not contact PostgreSQL.")
        return peek_at_cameras(data_folder(data_dir or config.flags.get("data_dir")))
    except StorageError as error:
        log.warning("What was set up in the dashboard is not known. %s", error)
        return None


def refuse_filters(
    config: SiteConfig, listed: Sequence[Change], stored: StoredCameras | None
) -> None:
    """Raises `ConfigError` for the first. It only warns of one that may name the unknown."""
    known = stored or StoredCameras()
    kept = [] if config.removes_unlisted else known.specs
    cameras = _terms([*kept, *(change.spec for change in listed)], known)
    for fault in _file_faults(config, listed, cameras):
        if stored is None or not cameras:
            log.warning("Unless the dashboard has it: %s", fault)
        elif stored.specs:
            raise fault
        else:
            hint = "If you set that up in the dashboard, give `check` the server's --data-dir."
            raise ConfigError(f"{fault} {hint}")


def warn_of_filters(specs: Sequence[CameraSpec], store: Store) -> None:
    """`specs` are about to be stored. The dashboard's destinations are looked at too."""
    with store.database.read() as connection:
        stored = stored_cameras(connection)
    cameras = _terms([*stored.specs, *specs], stored)
    for name, camera in cameras.items():
        for fault in layout_faults(camera):
            log.warning("%s: %s", name, fault)
    for destination, _ in store.destinations.list():
        name = destination.name
        for _, fault in destination_faults(destination.rules, list(cameras.values())):
            log.warning("Destination %r: %s", name, fault, extra={"destination": name})


def refuse_unknown_objects(config: SiteConfig, listed: Sequence[Change]) -> None:
    """`serve` finds the same as it loads the model, and says so on that camera."""
    from driftline.adaptation.labels import check_classes
    from driftline.inference.detectors.known_classes import known_classes

    users = {change.spec.pipeline: change.entry.mistake for change in reversed(listed)}
    if default := config.flags.get("pipeline"):
        users.setdefault(default, lambda cause: mistake(config.path, None, cause))
    for pipeline, refusal in users.items():
        detect = load_pipeline(pipeline).detect
        for stage in dict.fromkeys([detect, detect.as_labelled]) if detect else ():
            try:
                if (classes := known_classes(stage.model)) is not None:
                    check_classes(stage, classes)
                else:
                    log.warning("The classes of %s are not known until it loads.", stage.model.name)
            except ModelError as error:
                raise refusal(f"{pipeline}: {error}") from None


def _file_faults(
    config: SiteConfig, listed: Sequence[Change], cameras: dict[str, CameraTerms]
) -> Iterator[ConfigError]:
    for change in listed:
        if change.entry.layout:
            yield from map(change.entry.mistake, layout_faults(cameras[change.spec.name]))
    for each in config.destinations:
        for key, fault in destination_faults(each.rules, list(cameras.values())):
            yield mistake(config.path, each.line, f"destination {each.name!r}, {key}: {fault}")


def _terms(specs: Sequence[CameraSpec], stored: StoredCameras) -> dict[str, CameraTerms]:
    """By name. Of two with one name, the later counts."""
    terms = {}
    for name, spec in {spec.name: spec for spec in specs}.items():
        try:
            pipeline = camera_pipeline(spec)
        except ConfigError:
            terms[name] = CameraTerms(spec, None)
            continue
        labels = [*(pipeline.detect.labels if pipeline.detect else ())]
        labels += [label for stage in pipeline.classifiers for label in stage.classes]
        labels += stored.added_classes.get(name, [])
        terms[name] = CameraTerms(spec, labels, pipeline.detect is not None)
    return terms
