from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from driftline.domain.errors import NotFoundError
from driftline.domain.scores import Measure, Score
from driftline.domain.versions import Version, VersionState
from driftline.storage.blobs import new_key
from driftline.storage.models import StoredModel

SERVING, RETIRED, PENDING, REJECTED, DAMAGED = VersionState


@pytest.fixture
def model(store):
    return store.models.get_or_create("gate", "traffic", "type").id


def add(store, model, state, key=None, **details):
    key = key or new_key(f"models/{model}", ".bin")
    store.blobs.put(key, b"weights")
    return store.models.add_version(
        model, condition=1, state=state, created_at=5.0, weights_key=key, **details
    )


def states(store, model):
    return {version.number: version.state for version in store.models.versions(model)}


def test_each_camera_pipeline_and_stage_has_its_own_model(store, model):
    uses = [("yard", "traffic", "type"), ("gate", "mine", "type"), ("gate", "traffic", "detect")]
    assert len({model, *(store.models.get_or_create(*use).id for use in uses)}) == 4


def test_a_model_keeps_its_pin_classes_and_state(store, model):
    assert store.models.load_state(model) == {}
    store.models.pin(model, True)
    for name in ("van", "=1+1", "van"):
        store.models.add_class(model, name)
    store.models.save_state(model, {"conditions": [{"number": 1}]})
    assert [found for found, _ in store.models.states()] == [
        StoredModel(model, True, ("van", "=1+1"))
    ]
    assert store.models.load_state(model) == {"conditions": [{"number": 1}]}


def test_a_version_keeps_its_scores(store, model):
    before, after = Score(np.float32(0.5), np.int64(40)), Score(0.75, 40, Measure.HELD_OUT)
    add(store, model, PENDING, "w", parent=3, before=before, after=after, people_labels=9)
    assert store.models.version(model, 1) == Version(
        model, 1, 1, PENDING, 5.0, "w", 3, before, after, 9
    )


def test_serving_a_version_retires_the_last(store, model):
    assert store.models.serving(model) is None
    for state in (SERVING, SERVING, PENDING):
        add(store, model, state)
    assert states(store, model) == {1: RETIRED, 2: SERVING, 3: PENDING}
    store.models.set_state(model, 1, VersionState.SERVING)
    store.models.set_state(model, 3, REJECTED)
    assert states(store, model) == {1: SERVING, 2: RETIRED, 3: REJECTED}


def test_serving_a_missing_version_changes_nothing(store, model):
    serving = add(store, model, SERVING)
    with pytest.raises(NotFoundError, match="no version 9"):
        store.models.set_state(model, 9, VersionState.SERVING)
    assert store.models.serving(model) == serving


def test_threads_that_promote_at_once_get_their_own_numbers_and_one_serves(store, model):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: add(store, model, SERVING), range(20)))
    assert states(store, model) == dict.fromkeys(range(1, 20), RETIRED) | {20: SERVING}


def test_pruning_spares_what_serves_waits_is_recent_or_is_kept(store, model):
    add(store, model, RETIRED, key="shared")
    add(store, model, SERVING, key="shared")
    for state in (PENDING, RETIRED, REJECTED, RETIRED):
        add(store, model, state)
    pruned = store.models.prune(model, newest=1, keep={4})
    assert [version.number for version in pruned] == [5, 1]
    assert set(store.blobs.list()) == {v.weights_key for v in store.models.versions(model)}


def test_a_pruned_number_is_never_used_again(store, model):
    add(store, model, REJECTED)
    store.models.prune(model, newest=0)
    assert add(store, model, SERVING).number == 2


def test_a_damaged_version_is_pruned_like_a_retired_one(store, model):
    damaged = add(store, model, DAMAGED)
    assert store.models.prune(model, newest=0) == [damaged]
