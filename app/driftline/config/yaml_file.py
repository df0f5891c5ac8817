"""The one loader for YAML and JSON files. Every mistake names its file, line and cause."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from driftline.config.names import plain_key
from driftline.config.schema import KEY_ERROR
from driftline.config.text_file import MIB, mistake, read_text
from driftline.config.yaml_tree import Plain, YamlNode, parse
from driftline.domain.errors import ConfigError

MAX_BYTES = MIB

Place: TypeAlias = Sequence[str | int]
"""The keys and list indices that lead to a value."""

T = TypeVar("T")


class YamlFile:
    """A parsed file, for readers that have checks of their own and want lines in the messages.

    Every scalar is a string or None until a schema types it. `expand` rewrites each one first.
    `text` is the file's content, if that has been read already.
    """

    def __init__(
        self,
        path: Path | str,
        expand: Callable[[str], str | None] | None = None,
        text: str | None = None,
    ) -> None:
        self.path = Path(path)
        text = read_text(self.path, MAX_BYTES) if text is None else text
        if self.path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            # Indenting with tabs is the one thing that JSON allows and PyYAML does not.
            text = text.replace("\t", " ")
        self._root = parse(self.path, text, expand)

    def value(self, place: Place = ()) -> Plain:
        """What is written at that place, or None."""
        node, found = self._follow(place)
        return node.plain() if len(found) == len(place) else None

    def validate(self, schema: type[T], place: Place = ()) -> T:
        """The whole file, or the part at `place`, as any type that Pydantic can validate."""
        try:
            return TypeAdapter(schema).validate_python(self.value(place))
        except ValidationError as error:
            raise self._explain(error.errors()[0], place) from None

    def mistake(self, place: Place, cause: str) -> ConfigError:
        """An error for the caller to raise, about the value at that place."""
        node, found = self._follow(place)
        steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:64]}" for step in found)
        return mistake(self.path, node.line, f"{steps.lstrip('.')}: {cause}" if steps else cause)

    def line(self, place: Place) -> int:
        return self._follow(place)[0].line

    def resolve(self, written: str) -> Path:
        """A path that this file names, which is relative to the file."""
        path = Path.home() / written[2:] if f"{written}/".startswith("~/") else Path(written)
        return self.path.absolute().parent / path

    def _follow(self, place: Place) -> tuple[YamlNode, list[str | int]]:
        """The deepest node on the way to that place, and the steps that led to it."""
        node = self._root
        found: list[str | int] = []
        for step in place:
            if (child := _child(node, step)) is not None:
                node = child
                found.append(step)
        return node, found

    def _explain(self, problem: ErrorDetails, within: Place) -> ConfigError:
        # Never quote `input`: it may be a password.
        place = (*within, *problem["loc"])
        kind = problem["type"]
        if kind == KEY_ERROR:
            return self.mistake((*place, problem["ctx"]["key"]), problem["msg"])
        if kind == "missing" and isinstance(place[-1], str):
            return self.mistake(place[:-1], f"the key {place[-1]!r} is missing or empty. Add it.")
        if kind == "missing":
            return self.mistake(place[:-1], "this list is too short. Add what is missing.")
        if kind in ("model_type", "dict_type"):
            return self.mistake(place, "this should be lines of `key: value`.")
        if kind in ("list_type", "tuple_type"):
            return self.mistake(place, "this should be a list, such as [a, b].")
        if kind == "string_type":
            return self.mistake(place, "this should be one piece of text. Put it in quotes.")
        cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "this should")
        return self.mistake(place, cause.removesuffix(".").replace(" after validation", "") + ".")


def _child(node: YamlNode, step: str | int) -> YamlNode | None:
    if isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
        return node.value[step]
    if isinstance(node.value, dict) and isinstance(step, str):
        alike = (child for key, child in node.value.items() if plain_key(key) == plain_key(step))
        return node.value.get(step) or next(alike, None)
    return None
