"""Events as a file for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from driftline.domain.events import Event

COLUMNS = (
    *("time", "utc_offset", "camera", "kind", "label", "what", "place", "direction", "text"),
    *("score", "late", "corrected", "track", "id", "confirmed"),
)
_BOM = "\ufeff"
"""Without it, Excel reads UTF-8 as another encoding."""


def csv_chunks(pages: Iterable[Sequence[Event]], zone: ZoneInfo) -> Iterator[str]:
    """Dismissed events are left out, so that the confirmed rows add up to the counts."""
    yield _BOM + _lines([COLUMNS])
    for page in pages:
        yield _lines(_row(event, zone) for event in page if not event.dismissed)


def _row(event: Event, zone: ZoneInfo) -> Sequence[object]:
    local = datetime.fromtimestamp(event.at, zone)
    texts = event.camera, event.kind, event.label, event.what, event.place, event.direction
    return (
        # Spreadsheets take this for a time only while it has no offset.
        f"{local:%Y-%m-%d %H:%M:%S}",
        f"UTC{local:%z}",
        *map(_inert, (*texts, event.text)),
        event.score,
        "yes" if event.late else "no",
        "yes" if event.correction else "no",
        event.track,
        event.id,
        "yes" if event.confirmed else "no",
    )


def _inert(text: str | None) -> str | None:
    """A spreadsheet would run a name such as `=1+1` as a formula."""
    return f"'{text}" if text and text.lstrip()[:1] in tuple("=+-@") else text


def _lines(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
