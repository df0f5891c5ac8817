"""What one import may spend. It is counted over all its files, before each is parsed."""

from dataclasses import dataclass

from driftline.api.exchange.archive import MOST_FILES
from driftline.config.text_file import MIB
from driftline.domain.errors import ConfigError

MOST_LABELS = 20_000
TOO_MANY_LABELS = f"{MOST_LABELS:,} labels"
_TEXT_MIB = 96
"""Enough for that many labels with their outlines."""
_MOST_VALUES = 4_000_000
"""As many plain numbers are parsed in about a second."""


def too_much(what: str) -> ConfigError:
    return ConfigError(f"The file holds over {what}. Import it in parts.")


@dataclass(slots=True)
class Quota:
    left: int
    what: str

    def spend(self, amount: int) -> None:
        self.left -= amount
        if self.left < 0:
            raise too_much(self.what)


class Allowance:
    def __init__(self) -> None:
        self.text_bytes = Quota(_TEXT_MIB * MIB, "the limit on text")
        self.values = Quota(_MOST_VALUES, "the limit on values")
        self.labels = Quota(2 * MOST_LABELS, TOO_MANY_LABELS)
        """Twice the limit, since a data set may list each label in two files."""
        self.entries = Quota(MOST_FILES, f"{MOST_FILES:,} images and classes")
