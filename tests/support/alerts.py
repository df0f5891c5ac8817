"""Destinations and events to send to them."""

import time

from driftline.config.destinations import NewDestination
from driftline.domain.events import Event, EventKind, new_id, worded


def destination(name="hook", url="http://127.0.0.1/hook", **settings):
    return NewDestination(name=name, url=url, **settings).destination()


def event(camera="gate", kind="object", at=None, label="vehicle", **fields):
    at = time.time() if at is None else at
    return worded(Event(new_id(at), camera, EventKind(kind), at, "", label, **fields))
