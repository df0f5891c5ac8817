"""Where the pipelines, manifests, dashboard and migrations that ship with Driftline are."""

from pathlib import Path
from typing import Literal


def bundled(folder: Literal["pipelines", "models", "web", "migrations"]) -> Path:
    package = Path(__file__).resolve().parent.parent
    installed = package / "_bundled" / folder
    # An editable install has no `_bundled`, and runs from the checkout.
    return installed if installed.is_dir() else package.parent.parent / folder
