"""Refuses an edit that was made from a stale form, so that it cannot undo a newer one."""

from collections.abc import Mapping
from typing import Annotated, TypeAlias

from pydantic import BaseModel, Field, JsonValue

from driftline.domain.errors import ConflictError

BasedOn: TypeAlias = Annotated[
    dict[str, JsonValue] | None,
    Field(description="Fields as they were last read. If one has changed since, the reply is 409."),
]


def has_changed(based_on: Mapping[str, JsonValue] | None, now: BaseModel) -> bool:
    """`now` is the thing as a reply shows it. Call this under the lock that the edit holds."""
    shown = now.model_dump(mode="json")
    return any(shown.get(name) != value for name, value in (based_on or {}).items())


def check_unchanged(based_on: Mapping[str, JsonValue] | None, now: BaseModel, what: str) -> None:
    if has_changed(based_on, now):
        raise ConflictError(
            f"Someone changed {what} while you were editing, so nothing was saved. "
            "Look at their change, and save again."
        )
