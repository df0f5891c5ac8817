"""What to trace, and where to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from driftline.config.names import quoted
from driftline.domain.errors import ConfigError

DEFAULT_RATE = 100
_LEVELS = ("OFF", "TIMESTAMPS", "TENSORS")


@dataclass(frozen=True, slots=True)
class TraceSettings:
    file: Path
    rate: int = DEFAULT_RATE
    """One in this many of each model's requests, and of each camera's frames."""
    tensors: bool = False


def trace_settings(
    file: Path | None, rate: int | None, levels: Sequence[str] | None
) -> TraceSettings | None:
    """From the values of --trace-file, --trace-rate and --trace-level. None traces nothing."""
    chosen = {level.strip().upper() for each in levels or () for level in each.split(",")}
    for level in sorted(chosen.difference(_LEVELS)):
        raise ConfigError(
            f"There is no --trace-level {quoted(level)}. The choices are: {', '.join(_LEVELS)}."
        )
    if "OFF" in chosen and len(chosen) > 1:
        raise ConfigError("--trace-level OFF contradicts the other level. Keep one of them.")
    if rate is not None and rate < 0:
        raise ConfigError(f"--trace-rate is {rate}. Give N to trace one in N, or 0 for none.")
    if "OFF" in chosen or rate == 0:
        return None
    if file is None and (chosen or rate):
        raise ConfigError("Traces need somewhere to go. Add --trace-file FILE.")
    return TraceSettings(file, rate or DEFAULT_RATE, "TENSORS" in chosen) if file else None
