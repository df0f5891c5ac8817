"""Things to put in a store, and all that is in one."""

import random

from sqlalchemy import select

from driftline.domain.clips import Clip
from driftline.domain.events import Event, EventKind, new_id
from driftline.domain.versions import VersionState
from driftline.storage.blobs import new_key
from driftline.storage.event_rows import as_shown
from driftline.storage.tables import metadata
from tests.support.questions import question

DAY = 86400


def noise(size_bytes):
    return random.Random(size_bytes).randbytes(size_bytes)


def stored_camera(store, name):
    return {spec.name: spec for spec in store.cameras.list()}.get(name)


def shown_event(store, event_id):
    return as_shown(store.events.as_raised(event_id))


def snapshot_of(store, event_id):
    return store.events.with_snapshot(event_id)[1]


def add_events(store, times, snapshot_bytes=1000):
    """Returns their ids. Those with the same time share a snapshot."""
    keys = {at: new_key("events", ".jpg") for at in times} if snapshot_bytes else {}
    events = [
        Event(f"{at}-{n}", "gate", EventKind.OBJECT, at, "A car", "car", snapshot_key=keys.get(at))
        for n, at in enumerate(times)
    ]
    store.events.save(events, snapshots=dict.fromkeys(keys.values(), noise(snapshot_bytes)))
    return [event.id for event in events]


def add_clip(store, at, size_bytes=1000, seconds=10, camera="gate"):
    """Its file is noise, and no video."""
    mp4 = memoryview(noise(size_bytes))
    store.clips.save(clip := Clip(new_id(at), camera, at, at + seconds), mp4)
    return clip


def add_sample(store, at, answer=None, size_bytes=1000):
    store.blobs.put(key := new_key("frames", ".jpg"), noise(size_bytes))
    return store.samples.add(question(asked_at=at, image_key=key), answer)


def add_version(store, model, state=VersionState.SERVING, size_bytes=1000):
    store.blobs.put(key := new_key(f"weights/{model}", ".bin"), noise(size_bytes))
    return store.models.add_version(model, condition=1, state=state, created_at=0, weights_key=key)


def everything_in(store):
    """Each table's rows, and the blobs by key, in the same form on both databases."""
    with store.database.read() as connection:
        rows = {
            name: sorted(map(tuple, connection.execute(select(table))), key=repr)
            for name, table in metadata.tables.items()
            if name != "blobs"
        }
    return rows | {"blobs": {key: store.blobs.get(key) for key in store.blobs.list()}}
