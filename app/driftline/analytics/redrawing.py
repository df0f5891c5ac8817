"""Carries what objects have done over to redrawn zones and lines, so that none is told twice."""

from dataclasses import replace

from driftline.analytics.places import ZoneOutline, ZonePresence
from driftline.analytics.tracked_object import TrackedObject
from driftline.domain.layout import Layout, Zone


def redraw(obj: TrackedObject, old: Layout, new: Layout) -> None:
    presences = {zone.name: _presence(obj, zone, old) for zone in new.zones}
    obj.presences = {name: presence for name, presence in presences.items() if presence}
    # Its side of a line that has moved is found afresh, or the move would count as a crossing.
    unmoved = {
        was.name: line
        for line in new.lines
        for was in old.lines
        if (was.start, was.end) == (line.start, line.end)
    }
    sides = {name: side for name, side in obj.line_sides.items() if name in unmoved}
    for name, side in sides.items():
        side.line = unmoved[name]
    obj.line_sides = {side.line.name: side for side in sides.values()}
    crossings = list(obj.pending_crossings)
    obj.pending_crossings.clear()
    for was, direction in crossings:
        if line := unmoved.get(was.name):
            obj.pending_crossings.append((line, line.directions[was.directions.index(direction)]))


def _presence(obj: TrackedObject, zone: Zone, old: Layout) -> ZonePresence | None:
    alike = [each for each in old.zones if each.points == zone.points]
    namesakes = [each for each in old.zones if each.name == zone.name]
    was = next(iter([x for x in alike if x in namesakes] or alike or namesakes), None)
    presence = obj.presences.get(was.name) if was else None
    is_same = was in alike and was is not None and was.labels == zone.labels
    if is_same or obj.id is None or ZoneOutline(zone).depth(obj.last.box) < 0:
        return replace(presence) if presence else None
    # A zone that was drawn around it has not been entered.
    if presence is None or presence.lingering:
        presence = ZonePresence(obj.seen_s)
    return replace(presence, entered=True, announced=True)
