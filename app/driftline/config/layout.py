"""A camera's zones, lines and masks, as the site file and the API both give them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from driftline.config.names import check_name, quoted
from driftline.config.schema import ONE_OR_MORE, ClassName, Schema, named
from driftline.domain.errors import ConfigError
from driftline.domain.layout import Layout, Line, Point, Polygon, Zone

MAX_SHAPES = 32
"""Of each sort, on one camera."""
MAX_POINTS = 100
MAX_LABELS = 32
MAX_DWELL_S = 30 * 86400.0
_SHORTEST = 0.002
"""As a part of the picture: a line's length, or a polygon's width across its narrowest way."""


def _paired(given: Any) -> Any:
    """Frigate writes a polygon as `x1,y1,x2,y2,...`, and people paste those."""
    if not isinstance(given, str):
        return given
    numbers = [number.strip() for number in given.split(",")]
    if len(numbers) % 2:
        raise ValueError("this should be points, such as [[0.1, 0.2], [0.9, 0.2], [0.5, 0.8]]")
    return list(zip(numbers[::2], numbers[1::2], strict=True))


_Points: TypeAlias = Annotated[Polygon, BeforeValidator(_paired)]
_Labels: TypeAlias = Annotated[tuple[ClassName, ...], ONE_OR_MORE]
_Direction: TypeAlias = Annotated[str, named("direction")]
_Side: TypeAlias = Annotated[int, Field(ge=1, le=100_000)]


class ZoneSchema(Schema):
    name: Annotated[str, named("zone")]
    points: _Points
    labels: _Labels = ()
    dwell_s: float | None = None


class LineSchema(Schema):
    name: Annotated[str, named("line")]
    start: Point
    end: Point
    labels: _Labels = ()
    directions: tuple[_Direction, _Direction] = ("in", "out")


class LayoutSchema(Schema):
    """Points are x and y from 0 to 1, or else pixels of a picture of `frame_size`."""

    zones: tuple[ZoneSchema, ...] = ()
    lines: tuple[LineSchema, ...] = ()
    ignore: tuple[_Points, ...] = ()
    privacy: tuple[_Points, ...] = ()
    frame_size: tuple[_Side, _Side] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            check_layout(self.layout())
        except ConfigError as error:
            raise ValueError(str(error)) from None
        return self

    def layout(self) -> Layout:
        width, height = self.frame_size or (1, 1)

        def point(given: Point) -> Point:
            return given[0] / width, given[1] / height

        def polygon(given: Polygon) -> Polygon:
            return tuple(map(point, given))

        return Layout(
            tuple(Zone(z.name, polygon(z.points), z.labels, z.dwell_s) for z in self.zones),
            tuple(
                Line(x.name, point(x.start), point(x.end), x.labels, x.directions)
                for x in self.lines
            ),
            tuple(map(polygon, self.ignore)),
            tuple(map(polygon, self.privacy)),
        )


def check_layout(layout: Layout) -> Layout:
    """Return the layout as it is, or raise `ConfigError`."""
    masks = {"ignore mask": layout.ignore, "privacy mask": layout.privacy}
    for sort, shapes in {"zone": layout.zones, "line": layout.lines, **masks}.items():
        if len(shapes) > MAX_SHAPES:
            raise ConfigError(f"There are {len(shapes)} {sort}s. Use at most {MAX_SHAPES}.")
    for zone in layout.zones:
        _check_zone(zone)
    for line in layout.lines:
        _check_line(line)
    for sort, polygons in masks.items():
        for number, polygon in enumerate(polygons, 1):
            _check_polygon(polygon, f"{sort.capitalize()} {number}")
    names = [*(zone.name for zone in layout.zones), *(line.name for line in layout.lines)]
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise ConfigError(f"Two zones or lines are named {quoted(name)}. Rename one of them.")
    return layout


def _check_zone(zone: Zone) -> None:
    what = f"The zone {quoted(check_name(zone.name, 'zone'))}"
    _check_polygon(zone.points, what)
    _check_labels(zone.labels, what)
    if zone.dwell_s is not None and not 1 <= zone.dwell_s <= MAX_DWELL_S:
        raise ConfigError(
            f"{what} has a dwell time of {zone.dwell_s:g} s. Choose from 1 second to 30 days, "
            "or leave it out."
        )


def _check_line(line: Line) -> None:
    what = f"The line {quoted(check_name(line.name, 'line'))}"
    _check_points((line.start, line.end), what)
    _check_labels(line.labels, what)
    if math.dist(line.start, line.end) < _SHORTEST:
        raise ConfigError(f"{what} has no length. Move its ends apart.")
    if len({check_name(name, "direction").casefold() for name in line.directions}) < 2:
        raise ConfigError(f"{what} has one name for both directions. Rename one of them.")


def _check_labels(labels: Sequence[str], what: str) -> None:
    if len(labels) > MAX_LABELS:
        raise ConfigError(f"{what} lists {len(labels)} labels. Use at most {MAX_LABELS}.")


def _check_polygon(points: Polygon, what: str) -> None:
    if not 3 <= len(points) <= MAX_POINTS:
        raise ConfigError(f"{what} has {len(points)} points. Give it from 3 to {MAX_POINTS}.")
    _check_points(points, what)
    ax, ay = points[0]
    bx, by = max(points, key=lambda point: math.dist(point, points[0]))
    widest = max(abs((bx - ax) * (y - ay) - (by - ay) * (x - ax)) for x, y in points)
    if widest <= _SHORTEST * math.hypot(bx - ax, by - ay):
        raise ConfigError(f"{what} encloses nothing, as its points are in a row. Move one.")


def _check_points(points: Iterable[Point], what: str) -> None:
    for x, y in points:
        if not (0 <= x <= 1 and 0 <= y <= 1):
            raise ConfigError(
                f"{what} has a point outside the picture. Give x and y from 0 to 1, "
                "or give pixels and the layout's `frame_size: [width, height]`."
            )
