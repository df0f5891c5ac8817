from dataclasses import replace

import pytest

from driftline.domain.cameras import CameraSpec, Region
from driftline.domain.errors import UserError
from driftline.domain.samples import Answer
from tests.support.questions import question
from tests.support.stored import stored_camera

GATE = CameraSpec("gate", "sample", "traffic")


@pytest.mark.parametrize("name", ["'; DROP TABLE cameras; --", "../x", "<img onerror=x>", "门 %_"])
def test_a_camera_comes_back_exactly_as_stored(store, name):
    regions = (Region(name, (1, 2, 3.5, 4), "a.jpg", (640, 480)), Region("b", (0, 0, 9, 9)))
    spec = CameraSpec(name, "sample", "parking", 0.5, 900, True, regions, True, True)
    store.cameras.save(spec)
    assert stored_camera(store, name) == spec
    assert stored_camera(store, "other") is None


def test_a_name_is_added_once_and_keeps_its_place_when_edited(store):
    yard = replace(GATE, name="a yard")
    store.cameras.save(GATE)
    store.cameras.save(yard)
    store.cameras.save(replace(GATE, fps=2))
    assert store.cameras.list() == [replace(GATE, fps=2), yard]


def test_removing_a_camera_keeps_its_labels_and_models(store):
    store.cameras.save(GATE)
    labelled = store.samples.add(question(), Answer("bus"))
    model = store.models.get_or_create("gate", "traffic", "type")
    assert store.cameras.remove("gate")
    assert not store.cameras.remove("gate")
    assert store.samples.answered("gate") == [labelled]
    assert store.models.get_or_create("gate", "traffic", "type") == model


def test_text_that_is_not_unicode_is_the_users_mistake(store):
    with pytest.raises(UserError, match="not valid Unicode"):
        store.cameras.remove("\ud800")
