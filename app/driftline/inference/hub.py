"""Puts a model's files on the local disk. Imports no machine-learning library."""

import hashlib
import json
import logging
import os
import re
from pathlib import Path
from typing import Any, TypeAlias

from driftline.domain.errors import ModelError
from driftline.domain.manifests import ClassifierManifest, DetectorManifest
from driftline.inference.backends.interface import summarise
from driftline.inference.repairs import note_repair

log = logging.getLogger(__name__)

Manifest: TypeAlias = DetectorManifest | ClassifierManifest

CONFIG = "config.json"
PREPROCESSOR = "preprocessor_config.json"
WEIGHTS = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"
PLAIN_RESNETS = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
_REPLY_TIMEOUT_S = 10


def fetch(manifest: Manifest, *, checksums: bool = True) -> Path | None:
    """The model's local folder or file, downloaded first, with a progress bar, if need be.

    A model that is already in the Hugging Face cache causes no traffic, unless it is damaged
    there. Without `checksums`, only damage that shows at a glance is found. The answer is None for
    a torchvision model with torchvision's own weights, which that library fetches as it loads.
    """
    if isinstance(manifest, DetectorManifest):
        if manifest.family == "onnx":
            return _existing_file(manifest, manifest.source)
        if manifest.family == "torchvision":
            return _existing_file(manifest, manifest.weights) if manifest.weights else None
    folder = Path(manifest.source)
    if not folder.is_absolute():
        optional = (PREPROCESSOR,) if isinstance(manifest, DetectorManifest) else ()
        folder = _from_hub(manifest.source, optional, checksums)
    _check_folder(manifest, folder)
    return folder


def is_downloaded(manifest: Manifest) -> bool:
    """For a model from the hub: whether it is in the cache. Raises if it is damaged there."""
    if folder := _cached(manifest.source, ()):
        _check_folder(manifest, folder)
    return folder is not None


def read_json(path: Path) -> dict[str, Any]:
    """One of a model's settings files."""
    try:
        settings = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot read {path}: {error}. Save the model again.") from error
    if not isinstance(settings, dict):
        raise ModelError(f"{path} does not hold a JSON object. Save the model again.")
    return settings


def weight_files(folder: Path) -> list[Path]:
    """The safetensors files that the model needs, whether or not they are there yet."""
    if (folder / WEIGHTS).is_file() or not (folder / SHARD_INDEX).is_file():
        return [folder / WEIGHTS]
    shards = read_json(folder / SHARD_INDEX).get("weight_map", {}).values()
    return [folder / name for name in sorted({Path(shard).name for shard in shards})]


def _existing_file(manifest: Manifest, name: str) -> Path:
    if not Path(name).is_file():
        raise ModelError(
            f"Model {manifest.name}: there is no file {name}. Correct the path in its manifest."
        )
    return Path(name)


def _check_folder(manifest: Manifest, folder: Path) -> None:
    if not folder.is_dir():
        raise ModelError(
            f"Model {manifest.name}: there is no folder {folder}. Correct `source` in its manifest."
        )
    for path in (folder / CONFIG, *weight_files(folder)):
        if not path.is_file():
            raise ModelError(
                f"Model {manifest.name}: {folder} has no {path.name}. Save the model there with "
                "its config, and its weights in safetensors format; pickled weights are not loaded."
            )
    read_json(folder / CONFIG)
    for path in weight_files(folder):
        if fault := _fault(path):
            raise ModelError(
                f"Model {manifest.name}: {path} is damaged ({fault}). "
                "Delete it, then download or save the model again."
            )


def _fault(path: Path, checksums: bool = False) -> str | None:
    """What is wrong with a settings file or a file of weights."""
    from safetensors import SafetensorError, safe_open

    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
            return None
        safe_open(path, "numpy")
        # The hub's cache links each large file to a blob that is named after its SHA-256.
        if checksums and re.fullmatch("[0-9a-f]{64}", expected := path.resolve().name):
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                    return "its checksum is wrong"
    except (OSError, ValueError, SafetensorError) as error:
        return summarise(error)
    return None


def _from_hub(repo: str, optional: tuple[str, ...], checksums: bool) -> Path:
    damaged = _damaged(repo, optional, checksums)
    try:
        folder = None if damaged else _cached(repo, optional)
        folder = folder or _download(repo, optional, damaged)
    except ModelError as error:
        if damaged:
            raise ModelError(f"The file {damaged[0]} is missing or damaged. {error}") from error
        # Another program may have cached the model without asking about the optional files.
        if (folder := _cached(repo, ())) is None:
            raise
    for path in damaged:
        note_repair(f"The file {path} was missing or damaged, and has been downloaded again.")
    return folder


def _damaged(repo: str, optional: tuple[str, ...], checksums: bool) -> list[Path]:
    """Those of a model's files in the hub's cache that were downloaded and cannot be used."""
    if (folder := cached_snapshot(repo)) is None:
        return []
    settings = [folder / name for name in (CONFIG, SHARD_INDEX, *optional)]

    def spoiled(paths: list[Path]) -> list[Path]:
        return [path for path in paths if os.path.lexists(path) and _fault(path, checksums)]

    # The index must be whole before it can name the weights.
    return spoiled(settings) or spoiled(weight_files(folder))


def cached_snapshot(repo: str) -> Path | None:
    """The folder in the hub's cache that has at least the model's config."""
    from huggingface_hub import constants, try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        config = try_to_load_from_cache(repo, CONFIG)
    except HFValidationError as error:
        raise _unknown(repo) from error
    except UnicodeDecodeError:
        # The note of its newest commit is garbage, over which the client would stumble again.
        Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}", "refs/main").unlink()
        return None
    return Path(config).parent if isinstance(config, str) else None


def _cached(repo: str, optional: tuple[str, ...]) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    if (folder := cached_snapshot(repo)) is None:
        return None
    # The cache also remembers which files a model lacks. None means that it was never asked.
    settled = all(try_to_load_from_cache(repo, name) is not None for name in optional)
    return folder if settled and all(path.is_file() for path in weight_files(folder)) else None


def _download(repo: str, optional: tuple[str, ...], damaged: list[Path]) -> Path:
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    def get(name: str, commit: str | None) -> Path | None:
        try:
            return Path(hf_hub_download(repo, name, revision=commit))
        except errors.RemoteEntryNotFoundError:
            return None

    try:
        # A download retries for half a minute before it admits that the hub is out of reach.
        get_hf_file_metadata(hf_hub_url(repo, CONFIG), timeout=_REPLY_TIMEOUT_S)
        # The progress bar shows only on a terminal.
        log.info("Downloading %s. This is needed only once.", repo)
        # From the same commit, since what cameras have learned fits those weights.
        revision = damaged[0].parent.name if damaged else None
        for path in damaged:
            hf_hub_download(repo, path.name, revision=revision, force_download=True)
        folder = Path(hf_hub_download(repo, CONFIG, revision=revision)).parent
        commit = folder.name
        for name in optional:
            get(name, commit)
        if get(WEIGHTS, commit) is None and get(SHARD_INDEX, commit) is not None:
            for shard in weight_files(folder):
                get(shard.name, commit)
    except errors.GatedRepoError as error:
        raise ModelError(
            f"The model {repo} is gated. Accept its terms on the hub, then set HF_TOKEN."
        ) from error
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise _unknown(repo) from error
        if isinstance(error, OSError) and error.filename is not None:
            raise ModelError(
                f"Cannot store the model {repo} in {constants.HF_HUB_CACHE}: {error.strerror}. "
                "Set HF_HOME to a writable folder with room."
            ) from error
        raise ModelError(
            f"Cannot reach the model hub to download {repo} ({type(error).__name__}). Check the "
            "network, HF_ENDPOINT and HF_HUB_OFFLINE, or set the manifest's `source` to a folder "
            "that holds the model."
        ) from error
    return folder


def _unknown(repo: str) -> ModelError:
    return ModelError(
        f"The model hub has no model {repo!r} that you may read. Check `source` in the manifest, "
        "and set HF_TOKEN if the model is private."
    )
