"""Finds a manifest's own files, and the cache entry that is made from them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from driftline.domain.errors import ModelError
from driftline.domain.manifests import DetectorManifest
from driftline.inference.cache import entries_for, entry_for, keep_if_whole, model_lock
from driftline.inference.hub import Manifest, fetch
from driftline.inference.repairs import note_repair


def locate(manifest: Manifest, cache_dir: Path) -> tuple[Path | None, Path]:
    """What `fetch` gives, and the entry, which may not be made yet.

    Where the model's files are lost and cannot be had again, its last conversion stands in.
    """
    try:
        source = fetch(manifest)
    except ModelError as error:
        entry = next(filter(keep_if_whole, _conversions(manifest, cache_dir)), None)
        if entry is None:
            raise
        note_repair(f"{error} Meanwhile, {manifest.name} runs from its cached copy.")
        return None, entry
    return source, entry_for(cache_dir, manifest.name, source, *_settings(manifest))


def download(manifest: Manifest, cache_dir: Path) -> None:
    """Quickly make sure that there is something to load it from. Raises `ModelError`."""
    if not _conversions(manifest, cache_dir):
        fetch(manifest, checksums=False)


@contextmanager
def converting_alone(manifest: Manifest, cache_dir: Path) -> Iterator[None]:
    """Of the processes that load a new model inside this, one converts it while the rest wait."""
    with ExitStack() as turn:
        turn.enter_context(model_lock(cache_dir, manifest.name, *_settings(manifest)))
        if _conversions(manifest, cache_dir):
            turn.close()
        yield


def _conversions(manifest: Manifest, cache_dir: Path) -> list[Path]:
    """The entries that hold all of the model, newest first."""
    entries = entries_for(cache_dir, manifest.name, *_settings(manifest))
    return [entry for entry in entries if any(entry.glob("*.onnx"))]


def _settings(manifest: Manifest) -> tuple[object, ...]:
    if isinstance(manifest, DetectorManifest):
        size = manifest.size, manifest.is_size_given
        return manifest.family, manifest.source, size, manifest.classes, manifest.pixels
    return manifest.source, manifest.size
