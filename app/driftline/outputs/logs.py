"""Log lines for people, or as one JSON object each for a collector."""

import json
import logging
import math
from collections.abc import Callable
from typing import Any, Literal

from driftline.outputs.delivery import iso_time

# Whatever else a record holds came from its caller's `extra`. Uvicorn adds the last.
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def set_log_format(chosen: Literal["text", "json"], mask: Callable[[str], str]) -> None:
    """For every handler of the root logger. `mask` hides the secrets in a text."""
    formatter = JsonFormatter(mask) if chosen == "json" else TextFormatter(mask)
    for handler in logging.getLogger().handlers:
        handler.setFormatter(formatter)
    logging.captureWarnings(chosen == "json")


class TextFormatter(logging.Formatter):
    def __init__(self, mask: Callable[[str], str]) -> None:
        super().__init__()
        self._mask = mask

    def format(self, record: logging.LogRecord) -> str:
        return self._mask(super().format(record))


class JsonFormatter(TextFormatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": iso_time(record.created),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._mask(record.getMessage()),
        }
        if record.exc_info:
            line["exception"] = self._mask(self.formatException(record.exc_info))
        elif record.exc_text:  # From an engine's process.
            line["exception"] = self._mask(record.exc_text)
        extra = {k: self._field(v) for k, v in vars(record).items() if k not in _BUILT_IN}
        return json.dumps(line | {key: extra[key] for key in extra if key not in line})

    def _field(self, value: object) -> Any:
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        return self._mask(str(value))
