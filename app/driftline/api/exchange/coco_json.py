"""A COCO file's JSON, as validated values, within a bounded amount of memory."""

import codecs
import json
import re
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, BeforeValidator, FailFast, FiniteFloat, ValidationError
from pydantic_core import from_json

from driftline.api.exchange.allowance import Allowance
from driftline.api.exchange.archive import Archive, shown
from driftline.config.text_file import MIB, decode_text
from driftline.domain.errors import ConfigError

_START_BYTES = 8192
_SECTION = re.compile(rb'"(?:info|licenses|images|annotations|categories)"\s*:')
_OUTLINE = re.compile(
    rb'"(?:segmentation|counts|keypoints)"\s*+:\s*+(\[[-+\d\s.,eE\[\]]*\]|"[^"]*+")'
)
"""Outlines are most of a large file, and only the boxes are needed."""
_VALUE_COST = 2
_COLLECTION_COST = 10
_OUTLINE_COST = 10
"""The time that each takes, in plain numbers. Collections keep the garbage collector busy."""
_MOST_BYTES = 20 * MIB
"""Without outlines. One wide character makes a text take four times its size."""
_MOST_VALUES = 1_000_000
"""Each takes up to 100 bytes once parsed. A label with its image has about 45."""


def _as_text(value: object) -> object:
    """Tools write the same id as 7, 7.0 and "7", even within one file."""
    return str(value).removesuffix(".0") if isinstance(value, int | float) else value


_Text: TypeAlias = Annotated[str, BeforeValidator(_as_text)]
_OrNone = BeforeValidator(lambda value: None if value == "" else value)


class NotObject(BaseModel):
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    stage: _Text | None = None


class Image(BaseModel):
    id: _Text
    file_name: str
    width: Annotated[FiniteFloat | None, _OrNone] = None
    height: Annotated[FiniteFloat | None, _OrNone] = None
    complete: bool | None = None
    not_objects: Annotated[tuple[NotObject, ...], FailFast()] = ()


class CocoAnnotation(BaseModel):
    image_id: _Text
    category_id: _Text
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: Annotated[bool | None, _OrNone] = None


class Category(BaseModel):
    id: _Text
    name: _Text
    supercategory: _Text | None = None


class Document(BaseModel):
    info: Any = None
    images: Annotated[list[Image], FailFast()]
    annotations: Annotated[list[CocoAnnotation], FailFast()]
    categories: Annotated[list[Category], FailFast()]


def read_document(archive: Archive, name: str, allowance: Allowance) -> Document | None:
    """None for another kind of JSON file, such as a tool's settings or COCO's captions."""
    with archive.open(name) as member:
        start = member.read(_START_BYTES)
    allowance.text_bytes.spend(len(start))
    if not _SECTION.search(start.replace(b"\0", b"")):
        return None
    archive.check_size(name)
    allowance.text_bytes.spend(archive.size(name) - len(start))
    text = _without_outlines(_utf_8(archive, name), name, allowance)
    if b'"images"' not in text and b'"annotations"' not in text:
        return None
    # Its names and ids stay in memory while the other files are read.
    allowance.text_bytes.spend(2 * len(text))
    collections = text.count(b"[") + text.count(b"{")
    values = collections + text.count(b",") + text.count(b":")
    if values > _MOST_VALUES:
        raise _too_large(name)
    allowance.values.spend(_VALUE_COST * values + _COLLECTION_COST * collections)
    try:
        parsed = from_json(text)
    except ValueError as error:
        raise ConfigError(f"{shown(name)} is not valid JSON: {error}. Export it again.") from None
    return _validated(parsed, name, allowance) if _lists_boxes(parsed) else None


def _utf_8(archive: Archive, name: str) -> bytes:
    data = archive.read(name)
    if json.detect_encoding(data).startswith("utf-8"):
        return data
    return decode_text(Path(name), data, _MOST_BYTES).encode()


def _without_outlines(data: bytes, name: str, allowance: Allowance) -> bytearray:
    kept = bytearray()

    def keep(part: bytes | memoryview) -> None:
        if len(kept) + len(part) > _MOST_BYTES:
            raise _too_large(name)
        kept.extend(part)

    view = memoryview(data)
    at = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    for outline in _OUTLINE.finditer(data):
        allowance.values.spend(_OUTLINE_COST)
        keep(view[at : outline.start(1)])
        # Its line breaks stay, so that a message names the right line.
        keep(b"0" + b"\n" * min(data.count(b"\n", *outline.span(1)), _MOST_BYTES))
        at = outline.end()
    keep(view[at:])
    return kept


def _lists_boxes(parsed: object) -> bool:
    if not isinstance(parsed, dict) or "images" not in parsed:
        return False
    annotations = parsed.get("annotations")
    first = annotations[0] if isinstance(annotations, list) and annotations else None
    if isinstance(first, dict) and ("caption" in first or "segments_info" in first):
        return False
    return "annotations" in parsed


def _validated(parsed: dict[str, Any], name: str, allowance: Allowance) -> Document:
    budgets = {
        "annotations": allowance.labels,
        "images": allowance.entries,
        "categories": allowance.entries,
    }
    for section, budget in budgets.items():
        if isinstance(parsed.get(section), list):
            budget.spend(len(parsed[section]))
    try:
        return Document.model_validate(parsed)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = ".".join(map(str, fault["loc"]))
        raise ConfigError(f"{shown(name)} is not COCO: {place}: {fault['msg']}.") from None


def _too_large(name: str) -> ConfigError:
    return ConfigError(
        f"{shown(name)} holds over {_MOST_VALUES:,} values or {_MOST_BYTES // MIB} MiB, "
        "apart from outlines. Import it in parts."
    )
