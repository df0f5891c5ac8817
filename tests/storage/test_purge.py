from dataclasses import replace

import pytest
from sqlalchemy import insert

from driftline.domain.cameras import CameraSpec
from driftline.domain.delivery_rules import Rules
from driftline.domain.destinations import Destination, Recipient
from driftline.domain.errors import ConflictError
from driftline.domain.history import FrameStats, Mark, MarkKind, ScorePoint
from driftline.domain.results import Status
from driftline.domain.samples import Answer
from driftline.domain.scores import Score
from driftline.domain.versions import VersionState
from driftline.storage import purge as purging
from driftline.storage.blobs import new_key
from driftline.storage.purge import RemovedCamera, purge, removed_cameras
from driftline.storage.tables import camera_models
from tests.support.events import NOON, event
from tests.support.questions import question
from tests.support.stored import add_version, everything_in

ODD = 'Zoë\'s 100% "gate"'


def picture(store, folder):
    store.blobs.put(key := new_key(folder, ".jpg"), b"a picture")
    return key


def furnish(store, camera):
    """Something of every kind that a camera stores. Returns its detector's id."""
    keys = [new_key("events", ".jpg") for _ in range(3)]
    seen = [event(NOON + n, camera=camera, snapshot_key=key) for n, key in enumerate(keys)]
    store.events.save(seen, (), dict.fromkeys(keys, b"seen"), {camera: {"regions": {}}})
    for answer in (None, Answer("truck"), Answer("bus")):
        shown = {"image_key": picture(store, "frames"), "background_key": picture(store, "frames")}
        store.samples.add(question(camera=camera, **shown), answer)
    store.history.add(
        [
            FrameStats(camera, NOON, {Status.LATE: 1}, 1, 2, 3),
            ScorePoint(camera, "detect", NOON, Score(1, 1)),
            Mark(camera, MarkKind.DRIFT, NOON, 0, "It got dark."),
        ]
    )
    bank, model = (store.models.get_or_create(camera, "traffic", s).id for s in ("", "detect"))
    conditions = [{"number": 1, "looks": [], "image": picture(store, "conditions")}]
    store.models.save_state(bank, {"active": 1, "conditions": conditions})
    add_version(store, model)
    store.models.pin(model, True)
    picture(store, f"replay/{model}/1")
    store.blobs.put(f"crops/{model}.npz", b"crops")
    return model


@pytest.fixture
def yard(store):
    """A camera that stays. Gives its detector's id."""
    store.cameras.save(CameraSpec("yard", "sample", "traffic"))
    store.destinations.save(
        Destination("hook", Recipient("http://127.0.0.1/"), Rules(cooldown_s=1))
    )
    return furnish(store, "yard")


def test_a_purge_leaves_the_site_as_if_the_camera_had_never_been(store, yard, monkeypatch):
    monkeypatch.setattr(purging, "_BATCH", 2)
    before = everything_in(store)
    furnish(store, ODD)
    assert removed_cameras(store) == [RemovedCamera(ODD, 3, labels=2, questions=1, versions=1)]

    purge(store, ODD)

    assert everything_in(store) | {"destinations": None} == before | {"destinations": None}
    ((_, tally),) = store.destinations.list()
    assert (tally.backlog, tally.dropped, removed_cameras(store)) == (3, 3, [])


def test_models_and_pictures_that_another_camera_uses_stay(store, yard):
    shared = furnish(store, "gone")
    with store.database.write() as connection:
        use = {"camera": "yard", "pipeline": "people", "stage": "detect", "model": shared}
        connection.execute(insert(camera_models).values(use))
    asked = store.samples.answered("gone")[0].question
    store.samples.add(replace(asked, camera="yard"))
    weights = store.models.serving(yard).weights_key
    borrower = store.models.get_or_create("gone", "traffic", "type").id
    store.models.add_version(
        borrower, condition=1, state=VersionState.SERVING, created_at=0, weights_key=weights
    )
    needed = {key for key in store.blobs.list() if shared in key}
    needed |= {asked.image_key, asked.background_key, weights}

    purge(store, "gone")

    assert (len(needed), needed - set(store.blobs.list())) == (6, set())
    assert (store.models.serving(shared).number, removed_cameras(store)) == (1, [])


def test_a_camera_in_use_is_refused(store, yard):
    before = everything_in(store)
    with pytest.raises(ConflictError, match="Remove it first"):
        purge(store, "yard")
    assert everything_in(store) == before


def test_a_purge_stops_for_a_camera_that_comes_back_and_can_be_finished(store, monkeypatch):
    model = furnish(store, "gate")
    with monkeypatch.context() as patch, pytest.raises(ConflictError):
        camera = CameraSpec("gate", "sample", "traffic")
        patch.setattr(store.blobs, "delete_all", lambda _: store.cameras.save(camera))
        purge(store, "gate")
    assert (len(store.samples.answered()), store.models.serving(model).number) == (2, 1)
    store.cameras.remove("gate")
    purge(store, "gate")
    assert removed_cameras(store) == []
