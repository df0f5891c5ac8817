"""YAML text to plain dicts, lists and strings, within limits, with the line of every value.

Scalars stay strings, and the schema gives them their types. YAML's own guesses would turn the
classes `yes` and `no` into booleans, and a bay named `010` into 8.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import yaml

from driftline.config.names import quoted
from driftline.config.text_file import mistake
from driftline.domain.errors import ConfigError

MAX_DEPTH = 20
MAX_VALUES = 100_000
"""Counted with every alias expanded. A long text counts once for each 256 characters."""

_NULLS = ("", "~", "null", "Null", "NULL")
_ODD_SPACE = re.compile("[\xa0\u2007\u202f\u3000]")
# A line's indentation, dashes and key, where such a space can only have been meant as a plain one.
_LINE_START = re.compile(r"^[^\S\n]*(?:-[^\S\n]+)*(?:\w[\w .\xa0-]*:[^\S\n]+)?", re.MULTILINE)
_RETYPE = "there is a no-break space here, which YAML takes for text. Type a plain space."

Plain: TypeAlias = "str | list[Plain] | dict[str, Plain] | None"


@dataclass(frozen=True, slots=True)
class YamlNode:
    value: "str | list[YamlNode] | dict[str, YamlNode] | None"
    line: int
    size: int = 1
    height: int = 0

    def plain(self) -> Plain:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value


def parse(path: Path, text: str, expand: Callable[[str], str | None] | None = None) -> YamlNode:
    """`expand` rewrites each scalar after parsing, so that what it gives is never read as YAML."""
    if _ODD_SPACE.search(text):  # Text that was copied from a web page or a word processor.
        text = _LINE_START.sub(lambda start: _ODD_SPACE.sub(" ", start[0]), text)
    try:
        return _Builder(path, yaml.parse(text, yaml.SafeLoader), expand).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_mistake(path, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise mistake(path, line, "there is a control character here. Remove it.") from None
    except (ValueError, OverflowError):
        raise mistake(path, None, "an escape such as \\u is no character. Correct it.") from None


def _syntax_mistake(path: Path, text: str, error: yaml.MarkedYAMLError) -> ConfigError:
    # PyYAML's own text quotes the line, which may hold a password.
    line = error.problem_mark.line + 1 if error.problem_mark else None
    if "'\\t'" in str(error.problem):
        return mistake(path, line, "YAML does not allow a tab here. Use spaces.")
    written = text.split("\n")[line - 1 : line] if line else []
    if any(map(_ODD_SPACE.search, written)):
        return mistake(path, line, _RETYPE)
    if "'{'" in str(error.problem) and "${" in "".join(written):
        return mistake(path, line, 'inside [ ] or { }, a variable needs quotes: "${NAME}".')
    began = error.context_mark.line + 1 if error.context_mark else line
    context = "" if began == line else f" ({error.context} from line {began})"
    return mistake(
        path,
        line,
        f"this is not valid YAML: {error.problem}{context}. "
        "Check the indentation, brackets and quotes.",
    )


class _Builder:
    def __init__(
        self, path: Path, events: Iterator[yaml.Event], expand: Callable[[str], str | None] | None
    ) -> None:
        self._path = path
        self._expand = expand
        self._events = events
        self._anchors: dict[str, YamlNode] = {}
        self._values = 0

    def document(self) -> YamlNode:
        documents = (
            self._node(next(self._events), 0)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        )
        filled = (node for node in documents if node.value is not None)
        first = next(filled, None)
        second = next(filled, None)
        if first is None:
            raise mistake(self._path, None, "it holds no settings. Check that it was saved.")
        if second is not None:
            raise mistake(self._path, second.line, "a second document starts. Keep one to a file.")
        return first

    def _node(self, event: yaml.Event, depth: int) -> YamlNode:
        line = event.start_mark.line + 1 if event.start_mark else 1
        anchor: str | None = getattr(event, "anchor", None)
        if isinstance(event, yaml.AliasEvent):
            if anchor is None or anchor not in self._anchors:
                cause = (
                    "this alias (*) has no finished anchor (&) above it. If it is text, quote it."
                )
                raise mistake(self._path, line, cause)
            node = self._anchors[anchor]
            self._count(node.size, depth + node.height, line)
            return node
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise mistake(self._path, line, "tags (!) are not allowed. If it is text, quote it.")
        self._count(1, depth, line)
        if isinstance(event, yaml.ScalarEvent):
            text = self._text(event, line)
            node = YamlNode(text, line, size=1 + len(text or "") // 256)
            self._count(node.size - 1, depth, line)
        else:
            children = list(self._children(depth + 1))
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = YamlNode(
                children if is_list else self._mapping(children),
                line,
                size=1 + sum(child.size for child in children),
                height=1 + max((child.height for child in children), default=0),
            )
        if anchor is not None:
            self._anchors[anchor] = node
        return node

    def _text(self, event: yaml.ScalarEvent, line: int) -> str | None:
        text = _scalar(event)
        if text is None:
            return None
        if event.style is None and re.search(f"{_ODD_SPACE.pattern}#", text):
            raise mistake(self._path, line, _RETYPE)  # Or the comment would join the value.
        try:
            return self._expand(text) if self._expand else text
        except ConfigError as error:
            raise mistake(self._path, line, str(error)) from None

    def _children(self, depth: int) -> Iterator[YamlNode]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth)

    def _mapping(self, children: list[YamlNode]) -> dict[str, YamlNode]:
        entries: dict[str, YamlNode] = {}
        for key, node in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise mistake(self._path, key.line, "a key must be text. Put it in quotes.")
            if node.value is None and re.search(f":{_ODD_SPACE.pattern}", key.value):
                raise mistake(self._path, key.line, _RETYPE)
            if key.value in entries:
                cause = f"the key {quoted(key.value)} is also on line {entries[key.value].line}."
                raise mistake(self._path, key.line, f"{cause} Keep one of them.")
            entries[key.value] = YamlNode(node.value, key.line, node.size, node.height)
        if (merged := entries.pop("<<", None)) is not None:
            for parent in merged.value if isinstance(merged.value, list) else [merged]:
                if not isinstance(parent.value, dict):
                    raise mistake(self._path, merged.line, "<< needs an alias of a mapping.")
                entries = parent.value | entries
        return entries

    def _count(self, values: int, depth: int, line: int) -> None:
        self._values += values
        if depth > MAX_DEPTH:
            cause = f"it nests deeper than the limit of {MAX_DEPTH} levels. Flatten it."
            raise mistake(self._path, line, cause)
        if self._values > MAX_VALUES:
            cause = f"with aliases expanded it is over the limit of {MAX_VALUES:,} values."
            raise mistake(self._path, line, f"{cause} Shorten it.")


def _scalar(event: yaml.ScalarEvent) -> str | None:
    if event.style is None and event.tag is None and event.value in _NULLS:
        return None
    # JSON escapes a character beyond the basic plane as two halves, which PyYAML leaves apart.
    return event.value.encode("utf-16", "surrogatepass").decode("utf-16")
