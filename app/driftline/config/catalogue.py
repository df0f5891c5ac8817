"""Find a pipeline or a manifest by its bundled name or its path."""

from pathlib import Path
from typing import Literal

from driftline.config.names import quoted, suggestion
from driftline.domain.bundled import bundled
from driftline.domain.errors import ConfigError


def bundled_names(folder: Literal["pipelines", "models"]) -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in bundled(folder).glob("*.yaml")))


def is_path(reference: str) -> bool:
    """Decided by spelling alone, so that a name means the same in every working directory."""
    return "/" in reference or reference.lower().endswith((".yaml", ".yml", ".json"))


def locate(folder: Literal["pipelines", "models"], reference: str | Path) -> Path:
    if isinstance(reference, Path) or is_path(reference):
        return Path(reference)
    known = bundled_names(folder)
    if reference not in known:
        raise ConfigError(
            f"There is no {folder.removesuffix('s')} named {quoted(reference)}. "
            f"{suggestion(reference, known)} For your own, give the path of its .yaml file."
        )
    return bundled(folder) / f"{reference}.yaml"
