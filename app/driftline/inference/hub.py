"""Puts a model's files on the local disk. Imports no machine-learning library."""

import json
import logging
from pathlib import Path
from typing import Any, TypeAlias

from driftline.domain.errors import ModelError
from driftline.domain.manifests import ClassifierManifest, DetectorManifest
from driftline.inference.backends.interface import summarise

log = logging.getLogger(__name__)

Manifest: TypeAlias = DetectorManifest | ClassifierManifest

CONFIG = "config.json"
PREPROCESSOR = "preprocessor_config.json"
WEIGHTS = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"
PLAIN_RESNETS = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
_REPLY_TIMEOUT_S = 10


def fetch(manifest: Manifest) -> Path | None:
    """The model's local folder or file, downloaded first, with a progress bar, if need be.

    A model that is already in the Hugging Face cache causes no traffic. The answer is None for a
    torchvision model with torchvision's own weights, which that library fetches as it loads.
    """
    if isinstance(manifest, DetectorManifest):
        if manifest.family == "onnx":
            return _existing_file(manifest, manifest.source)
        if manifest.family == "torchvision":
            return _existing_file(manifest, manifest.weights) if manifest.weights else None
    folder = Path(manifest.source)
    if not folder.is_absolute():
        optional = (PREPROCESSOR,) if isinstance(manifest, DetectorManifest) else ()
        folder = _from_hub(manifest.source, optional)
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
    from safetensors import SafetensorError, safe_open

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
        try:
            safe_open(path, "numpy")
        except (OSError, SafetensorError) as error:
            raise ModelError(
                f"Model {manifest.name}: {path} is damaged ({summarise(error)}). "
                "Delete it, then download or save the model again."
            ) from error


def _from_hub(repo: str, optional: tuple[str, ...]) -> Path:
    try:
        return _cached(repo, optional) or _download(repo, optional)
    except ModelError:
        # Another program may have cached the model without asking about the optional files.
        if folder := _cached(repo, ()):
            return folder
        raise


def _cached(repo: str, optional: tuple[str, ...]) -> Path | None:
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        config = try_to_load_from_cache(repo, CONFIG)
    except HFValidationError as error:
        raise _unknown(repo) from error
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    # The cache also remembers which files a model lacks. None means that it was never asked.
    settled = all(try_to_load_from_cache(repo, name) is not None for name in optional)
    return folder if settled and all(path.is_file() for path in weight_files(folder)) else None


def _download(repo: str, optional: tuple[str, ...]) -> Path:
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
        folder = Path(hf_hub_download(repo, CONFIG)).parent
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
