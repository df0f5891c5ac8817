"""A camera's fixed regions, from a CSV, YAML or JSON file."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import Field

from driftline.config.csv_file import BOX_COLUMNS, CsvRow, read_csv
from driftline.config.names import check_name, quoted, tidy
from driftline.config.schema import Schema, named
from driftline.config.text_file import mistake
from driftline.config.yaml_file import YamlFile
from driftline.domain.cameras import Region
from driftline.domain.errors import ConfigError

MAX_REGIONS = 1000
"""In any one frame."""
MAX_COORDINATE = 16384

REGION_HEADINGS = ("name", "bay", "region")

_SUMMARY = re.compile(r"(grand |sub ?)?totals?:?|(sum|average|mean):?", re.IGNORECASE)
_LEAST_SUMMED_ROWS = 2

_Blame: TypeAlias = Callable[[str], ConfigError]


class RegionSchema(Schema):
    name: Annotated[str, named("region")]
    x: float
    y: float
    w: float = Field(gt=0)
    h: float = Field(gt=0)
    image: str | None = None

    def region(self) -> Region:
        box = (self.x, self.y, self.x + self.w, self.y + self.h)
        return Region(self.name, box, self.image or None)


class _Regions(Schema):
    regions: list[RegionSchema]


def load_regions(path: Path | str) -> tuple[Region, ...]:
    """In the file's order. A row that repeats another exactly is dropped. Raises `ConfigError`."""
    path = Path(path)
    read = _from_yaml if path.suffix.lower() in (".yaml", ".yml", ".json") else _from_csv
    regions: dict[tuple[str | None, str], Region] = {}
    for region, blame in read(path):
        try:
            _check_region(region)
        except ConfigError as error:
            raise blame(str(error)) from None
        if regions.setdefault((region.image, region.name), region) != region:
            raise blame(f"the region {region.name!r} already has another box. Rename one of them.")
    if not regions:
        raise mistake(path, None, "it lists no regions. Add one, with its name, x, y, w and h.")
    try:
        return check_regions(tuple(regions.values()))
    except ConfigError as error:
        raise mistake(path, None, str(error)) from None


def check_regions(regions: Sequence[Region]) -> tuple[Region, ...]:
    """Each needs a box, and a name of its own among those that apply to the same frame."""
    everywhere = {region.name for region in regions if region.image is None}
    seen = set()
    for region in regions:
        _check_region(region)
        key = (region.image, region.name)
        if key in seen or (region.image is not None and region.name in everywhere):
            raise ConfigError(f"Two regions are named {region.name!r}. Rename one of them.")
        seen.add(key)
    per_image = Counter(region.image for region in regions if region.image is not None)
    most = len(everywhere) + max(per_image.values(), default=0)
    if most > MAX_REGIONS:
        raise ConfigError(f"One frame has {most} regions. Use at most {MAX_REGIONS}.")
    return tuple(regions)


def _check_region(region: Region) -> None:
    check_name(region.name, "region")
    x1, y1, x2, y2 = region.box
    if not all(math.isfinite(side) and abs(side) <= MAX_COORDINATE for side in region.box):
        cause = "lies far outside any picture"
    elif x2 - x1 < 1 or y2 - y1 < 1:
        cause = "is less than a pixel wide or high"
    elif x2 <= 0 or y2 <= 0:
        cause = "lies outside the picture"
    elif region.frame_size is not None and min(region.frame_size) < 1:
        cause = "was drawn on a frame with no size"
    else:
        return
    raise ConfigError(f"The region {region.name!r} {cause}. Give its box in the frame's pixels.")


def _from_csv(path: Path) -> Iterator[tuple[Region, _Blame]]:
    columns = {"name": REGION_HEADINGS, "image": ("image",), **BOX_COLUMNS}
    rows = read_csv(path, columns, required=("name", *BOX_COLUMNS))
    if rows and _SUMMARY.fullmatch(rows[-1].optional("name") or ""):
        raise _not_a_region(rows[-1])
    for row in rows:
        yield Region(tidy(row.text("name")), row.box(), row.optional("image")), row.mistake
    if len(rows) > _LEAST_SUMMED_ROWS and all(_is_summed(rows, name) for name in BOX_COLUMNS):
        raise _not_a_region(rows[-1])


def _is_summed(rows: Sequence[CsvRow], column: str) -> bool:
    """In the last row. That gives a total away in any language."""
    *above, last = (row.number(column) for row in rows)
    return math.isclose(sum(above), last, abs_tol=0.5)


def _not_a_region(row: CsvRow) -> ConfigError:
    return row.mistake(
        f"{quoted(row.text('name'))} looks like a spreadsheet's total. "
        "Remove the row. If it is a region, move it up."
    )


def _from_yaml(path: Path) -> Iterator[tuple[Region, _Blame]]:
    file = YamlFile(path)
    is_list = isinstance(file.value(), list)
    place = () if is_list else ("regions",)
    written = file.validate(list[RegionSchema]) if is_list else file.validate(_Regions).regions
    for index, one in enumerate(written):
        yield one.region(), partial(file.mistake, (*place, index))
