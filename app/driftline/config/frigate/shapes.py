"""A Frigate camera's zones and masks, as far as Driftline has shapes of the same meaning."""

import math
from collections.abc import Collection, Iterator, Mapping

from pydantic import JsonValue

from driftline.config.frigate.objects import PERSON, is_known, names_for
from driftline.config.frigate.sections import Objects, ZoneSection
from driftline.config.layout import MAX_POINTS, MAX_SHAPES, check_layout
from driftline.config.names import quoted
from driftline.domain.errors import ConfigError
from driftline.domain.layout import Layout, Polygon, Zone

_OVERSHOOT = 0.02
"""Of the picture. Frigate's editor lets a point slip just past an edge, as to -0.002."""
_DIGITS = 4
"""A tenth of a pixel in a picture that is 1,000 wide."""
_OFF = ("false", "no", "off", "0")


class Shapes:
    """Reads one camera's. `notes` gathers a sentence for each that is not carried over as it is."""

    def __init__(self, size: tuple[int, int] | None, tracked: Collection[str]) -> None:
        self.notes: list[str] = []
        self._size = size
        self._tracked = tracked

    def zones(self, written: Mapping[str, ZoneSection]) -> tuple[Zone, ...]:
        zones: list[Zone] = []
        for name, section in written.items():
            try:
                zone = self._zone(name, section)
                check_layout(Layout(zones=(*zones, zone)))
            except ConfigError as error:
                self.notes.append(f"The zone {quoted(name)} is left out. {error}")
                continue
            zones.append(zone)
            if unknown := [label for label in section.objects if not is_known(label)]:
                self.notes.append(f"The zone {quoted(name)} does not count {', '.join(unknown)}.")
            if zone.dwell_s:
                self.notes.append(
                    f"The zone {quoted(name)} raises an event on entry, as well as one after "
                    f"{zone.dwell_s:g} s. For loitering alone, alert only on the second."
                )
        return tuple(zones)

    def ignore_masks(self, site: Objects, own: Objects) -> tuple[Polygon, ...]:
        """An ignore mask hides every object, so it stands only for one that Frigate has for all."""
        for_all = self._masks("An object mask", site.mask, own.mask)
        site_masks = {label.casefold(): each.mask for label, each in site.filters.items()}
        own_masks = {label.casefold(): each.mask for label, each in own.filters.items()}
        by_label = {
            label: self._masks(f"A mask for {label}", site_masks.get(label), own_masks.get(label))
            for label in self._tracked
        }
        first, *others = by_label.values()
        shared = [polygon for polygon in first if all(polygon in masks for masks in others)]
        kept = tuple(dict.fromkeys([*for_all, *shared]))
        for label, masks in by_label.items():
            if not set(masks) <= set(kept):
                self.notes.append(
                    f"A mask for {label} alone is left out, because a mask here hides every kind "
                    "of object. Expect events in that area, and use zones to limit the alerts."
                )
        for label in site_masks | own_masks:
            is_masked = masks_in(site_masks.get(label), own_masks.get(label))
            if is_masked and label not in self._tracked:
                self.notes.append(f"The mask for {label} is left out, as that is not looked for.")
        if len(kept) > MAX_SHAPES:
            self.notes.append(f"Object masks after the first {MAX_SHAPES} are left out.")
        if kept and PERSON not in self._tracked:
            self.notes.append("If it is later told to look for people, its masks hide them too.")
        return kept[:MAX_SHAPES]

    def _zone(self, name: str, section: ZoneSection) -> Zone:
        if section.enabled is False:
            raise ConfigError("It is switched off in Frigate.")
        labels = names_for(section.objects)
        if section.objects and not labels:  # With no labels, it would count everything.
            raise ConfigError(f"It counts only {', '.join(section.objects)}.")
        points = self._polygon(section.coordinates)
        return Zone(name, points, labels, section.loitering_time or None)

    def _masks(self, what: str, site: JsonValue, own: JsonValue) -> list[Polygon]:
        polygons = []
        for written in masks_in(site, own)[: MAX_SHAPES + 1]:
            try:
                polygon = self._polygon(_coordinates(written))
                check_layout(Layout(ignore=(polygon,)))
                polygons.append(polygon)
            except ConfigError as error:
                cause = str(error).replace("Ignore mask 1", "It")
                self.notes.append(f"{what} is left out. {cause}")
        return polygons

    def _polygon(self, written: JsonValue) -> Polygon:
        """Parts of the picture since Frigate 0.14, and before that pixels of the `detect` size."""
        numbers = _numbers(written)
        width = height = 1
        if max(numbers) > 1 + _OVERSHOOT:
            if self._size is None:
                raise ConfigError(
                    "It is in pixels, and the file does not say of what size. "
                    "Add the camera's detect: width: and height:, or draw it again."
                )
            width, height = self._size
        points = [(x / width, y / height) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]
        if any(not -_OVERSHOOT <= part <= 1 + _OVERSHOOT for point in points for part in point):
            raise ConfigError("It reaches outside the picture. Draw it again.")
        return tuple((_inside(x), _inside(y)) for x, y in points)


def masks_in(site: JsonValue, own: JsonValue) -> list[JsonValue]:
    """A camera's own replace the site's, except that named ones are merged, as Frigate does."""
    written = site if own is None else own
    if isinstance(site, dict) and isinstance(own, dict):
        written = site | {name: _merged(site.get(name), mask) for name, mask in own.items()}
    if isinstance(written, dict):
        return [each for each in written.values() if each]
    # `[0, 0, 1, 0, 1, 1]` is one polygon, which YAML has split at its commas.
    if isinstance(written, list) and any("," in str(each) for each in written):
        return [each for each in written if each]
    return [written] if written else []


def _merged(site: JsonValue, own: JsonValue) -> JsonValue:
    return site | own if isinstance(site, dict) and isinstance(own, dict) else own


def _coordinates(mask: JsonValue) -> JsonValue:
    if not isinstance(mask, dict):
        return mask
    fields = {key.casefold(): value for key, value in mask.items()}
    if str(fields.get("enabled")).casefold() in _OFF:
        raise ConfigError("It is switched off in Frigate.")
    return fields.get("coordinates")


def _numbers(written: JsonValue) -> list[float]:
    try:
        numbers = [float(word) for word in _words(written) if word.strip()]
    except ValueError:
        numbers = []
    if not numbers or len(numbers) % 2 or not all(map(math.isfinite, numbers)):
        raise ConfigError("Its coordinates are not pairs of numbers, as in x1,y1,x2,y2,x3,y3.")
    if len(numbers) > 2 * MAX_POINTS:
        raise ConfigError(f"It has over {MAX_POINTS} points. Draw it again with fewer.")
    return numbers


def _words(written: JsonValue) -> Iterator[str]:
    """Of `x1,y1,x2,y2`, or of a list of points."""
    if isinstance(written, list):
        for each in written:
            yield from _words(each)
    else:
        yield from str(written).split(",")


def _inside(part: float) -> float:
    return round(min(max(part, 0.0), 1.0), _DIGITS)
