"""People's labels, from a CSV file."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from driftline.config.csv_file import BOX_COLUMNS, CsvRow, read_csv
from driftline.config.names import check_name, tidy
from driftline.config.regions import REGION_HEADINGS
from driftline.config.text_file import mistake
from driftline.domain.boxes import Box
from driftline.domain.errors import ConfigError

_COLUMNS = {
    "frame": ("frame",),
    "image": ("image",),
    "label": ("label", "class"),
    "region": REGION_HEADINGS,
    **BOX_COLUMNS,
}


@dataclass(frozen=True, slots=True)
class LabelRow:
    """One labelled box. At least one of `frame` and `image` is set."""

    frame: int | None
    """Counts from 0."""
    image: str | None
    """The file's name, in a folder of images."""
    box: Box
    label: str
    region: str | None = None


def load_labels(path: Path | str, classes: Collection[str] = ()) -> tuple[LabelRow, ...]:
    """In the file's order. Raises `ConfigError`.

    A label that differs from one of `classes` only by letter case takes that class's spelling.
    """
    path = Path(path)
    rows = read_csv(path, _COLUMNS, required=(*BOX_COLUMNS, "label"))
    if not rows:
        raise mistake(path, None, "it has no rows under its header. Add the labels.")
    spellings = {name.casefold(): name for name in classes}
    labels: dict[str, str] = {}
    for row in rows:
        if (typed := row.text("label")) not in labels:
            try:
                label = check_name(tidy(typed), "class")
            except ConfigError as error:
                raise row.mistake(str(error)) from None
            labels[typed] = label if label in classes else spellings.get(label.casefold(), label)
    return tuple(
        LabelRow(
            _frame(row),
            row.optional("image"),
            row.box(),
            labels[row.text("label")],
            tidy(row.optional("region") or "") or None,
        )
        for row in rows
    )


def _frame(row: CsvRow) -> int | None:
    if row.optional("frame") is None:
        if row.optional("image") is None:
            raise row.mistake("this row names no picture. Give it a 'frame' or an 'image' column.")
        return None
    return row.count("frame")
