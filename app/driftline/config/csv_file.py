"""The one reader for CSV files, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from driftline.config.names import plain_key, quoted
from driftline.config.text_file import MIB, mistake, read_text
from driftline.domain.boxes import Box
from driftline.domain.errors import ConfigError

MAX_BYTES = 32 * MIB
HEADER_WITHIN_LINES = 20

BOX_COLUMNS = {"x": ("x",), "y": ("y",), "w": ("w", "width"), "h": ("h", "height")}

_DELIMITERS = ",;\t|"
_YES = ("yes", "y", "true", "on", "1")
_NO = ("no", "n", "false", "off", "0")
_NUMBER = re.compile(r"[+-]?(\d{1,12}([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?", re.ASCII)
_WHOLE = re.compile(r"\+?(\d{1,12})([.,]00?)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True, slots=True)
class CsvRow:
    path: Path
    line: int
    cells: Mapping[str, str]
    """Stripped text, for those of the wanted columns that the file has."""
    decimal_mark: str | None
    """The one that the file uses, or None if that cannot be told."""
    ignored: tuple[str, ...] = ()
    """The headings of the other columns in which it has something."""

    def mistake(self, cause: str) -> ConfigError:
        return mistake(self.path, self.line, cause)

    def optional(self, column: str) -> str | None:
        return self.cells.get(column) or None

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise self.mistake(f"{column} is empty. Fill it in, or remove the row.")
        return self.cells[column]

    def number(self, column: str) -> float:
        text = self.text(column)
        if not _NUMBER.fullmatch(text):
            raise self.mistake(f"{column} is {quoted(text)}. Write a plain number, such as 12.5.")
        if _GROUPED.fullmatch(text) and text[-4] != self.decimal_mark:
            raise self.mistake(
                f"{column} is {text!r}, where {text[-4]!r} may mark thousands or decimals. "
                "Save the numbers without thousands separators."
            )
        return float(text.replace(",", "."))

    def count(self, column: str) -> int:
        text = self.text(column)
        if not (whole := _WHOLE.fullmatch(text)):
            raise self.mistake(f"{column} is {quoted(text)}. Write a whole number, such as 1200.")
        return int(whole[1])

    def yes(self, column: str) -> bool:
        text = self.text(column)
        if text.casefold() not in (*_YES, *_NO):
            raise self.mistake(f"{column} is {quoted(text)}. Write yes or no.")
        return text.casefold() in _YES

    def box(self) -> Box:
        """From the `BOX_COLUMNS`."""
        x, y, width, height = map(self.number, BOX_COLUMNS)
        if width <= 0 or height <= 0:
            raise self.mistake("w and h must be above 0. They are the box's size in pixels.")
        return x, y, x + width, y + height


def read_csv(
    path: Path, columns: Mapping[str, Sequence[str]], required: Collection[str]
) -> list[CsvRow]:
    return parse_csv(path, read_text(path, MAX_BYTES), columns, required)


def parse_csv(
    path: Path, text: str, columns: Mapping[str, Sequence[str]], required: Collection[str]
) -> list[CsvRow]:
    """The rows under the header. `columns` gives the headings that each may have, best first.

    Other columns, blank rows, repeats of the header and a title above it are ignored.
    """
    lines = io.StringIO(text).readlines()
    start, delimiter, headings = _find_header(path, lines, columns, required)
    header = [plain_key(heading) for heading in headings]
    positions = _positions(header, columns)
    for position in positions.values():
        if header.count(header[position]) > 1:
            cause = f"there are two columns named {header[position]!r}. Keep one."
            raise mistake(path, start, cause)
    others = {
        at: heading.strip() or f"column {at + 1}"
        for at, heading in enumerate(headings)
        if at not in positions.values()
    }
    found = []
    for line, cells in _records(path, lines, start, delimiter):
        if any(cells[len(header) :]):
            cause = f"there are more cells than columns. Quote any that holds {delimiter!r}."
            raise mistake(path, line, cause)
        is_header = plain_key(cells[0]) == header[0] and list(map(plain_key, cells)) == header
        if not is_header:
            cells += [""] * (len(header) - len(cells))
            ignored = tuple(heading for at, heading in others.items() if cells[at])
            found.append((line, {name: cells[at] for name, at in positions.items()}, ignored))
    mark = _decimal_mark({cell for _, row, _ in found for cell in row.values()}, delimiter)
    return [CsvRow(path, line, row, mark, ignored) for line, row, ignored in found]


def _decimal_mark(cells: Collection[str], delimiter: str) -> str | None:
    unambiguous = "".join(c for c in cells if _NUMBER.fullmatch(c) and not _GROUPED.fullmatch(c))
    if "," in unambiguous:
        return ","
    # Spreadsheets write semicolons in just those countries where a point marks thousands.
    return "." if "." in unambiguous or delimiter != ";" else None


def _positions(header: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    return {
        name: header.index(present[0])
        for name, headings in columns.items()
        if (present := [heading for heading in headings if heading in header])
    }


def _find_header(
    path: Path, lines: list[str], columns: Mapping[str, Sequence[str]], required: Collection[str]
) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter and its headings as they are written."""
    nearest_line = None
    nearest = list(required)
    for line, text in enumerate(islice(lines, HEADER_WITHIN_LINES), start=1):
        for delimiter in _DELIMITERS:
            reader = csv.reader([text[:65536]], delimiter=delimiter, skipinitialspace=True)
            headings = next(reader, [])
            header = [plain_key(heading) for heading in headings]
            missing = [name for name in required if name not in _positions(header, columns)]
            if not missing:
                return line, delimiter, headings
            if len(missing) < len(nearest):
                nearest_line = line
                nearest = missing
    lacking = ", ".join(" or ".join(columns[name]) for name in nearest)
    raise mistake(
        path,
        nearest_line,
        f"the header lacks these columns: {lacking}. "
        f"Start the file with a row such as `{','.join(required)}`.",
    )


def _records(
    path: Path, lines: list[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells):
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise mistake(path, line, f"this is not valid CSV: {error}. Check its quotes.") from None
