from dataclasses import replace

from driftline.domain.events import Event, EventKind, new_id, worded

NOON = 1_800_000_000 // 86400 * 86400 + 12 * 3600
"""In UTC, on 15 January 2027."""


def event(at=NOON, what="car", **changes):
    """An `object` event, unless the changes say otherwise."""
    label, attributes = ("person", {}) if what == "person" else ("vehicle", {"type": what})
    key = new_id(at)
    made = Event(key, "cam", EventKind.OBJECT, float(at), "", label, attributes, track=key)
    return worded(replace(made, **{"score": 0.9, "box": (0.2, 0.3, 0.4, 0.6), **changes}))
