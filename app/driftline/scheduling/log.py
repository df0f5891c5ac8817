"""Records a scheduler's inputs as JSON Lines, and replays them to the same actions."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from json import dumps, loads
from typing import Any, get_args

from pydantic import TypeAdapter

from driftline.domain.errors import ConfigError
from driftline.scheduling.actions import Action
from driftline.scheduling.events import Event
from driftline.scheduling.scheduler import ProtocolError, Scheduler


def encode(event: Event, now_ns: int) -> str:
    """One line, without its line break, for one call of `Scheduler.handle`."""
    record = {"now_ns": now_ns, "event": type(event).__name__, "fields": event}
    return dumps(record, default=_plain, separators=(",", ":"))


def decode(line: str) -> tuple[Event, int]:
    """Raises `ValueError` for a line that `encode` did not write."""
    try:
        record = loads(line)
        return _adapters()[record["event"]].validate_python(record["fields"]), int(record["now_ns"])
    except (KeyError, TypeError) as error:
        raise ValueError("not a scheduler event") from error


def replay(lines: Iterable[str]) -> Iterator[list[Action]]:
    """The actions that answered each line of a log that was kept from the scheduler's start."""
    scheduler = Scheduler()
    for number, line in enumerate(lines, 1):
        try:
            yield scheduler.handle(*decode(line))
        except (ValueError, ProtocolError) as error:
            raise ConfigError(
                f"Line {number} of the scheduler's log cannot be replayed. "
                "Use a complete log, recorded by this version of Driftline."
            ) from error


@cache
def _adapters() -> Mapping[str, TypeAdapter[Event]]:
    return {kind.__name__: TypeAdapter(kind) for kind in get_args(Event)}


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    # What is left is a mapping that is no dict, or one of numpy's numbers.
    return dict(value) if isinstance(value, Mapping) else value.item()
