"""A source whose path is a key, on a new data folder and on one of version 0.1."""

import pytest

from driftline.cli.site import cameras_to_serve
from driftline.domain.cameras import CameraSpec
from driftline.engine.camera_options import CameraOptions, as_known
from driftline.storage.store import Store

KEY = "aB3dE5fG7hJ9kL1m"
SOURCE = f"rtsps://127.0.0.1:7441/{KEY}"
OLD_NAME = f"127.0.0.1-{KEY}"
CHOSEN = CameraOptions("people", 5, 500)


@pytest.fixture
def store(tmp_path):
    with Store.open(tmp_path) as store:
        yield store


def served(store, *sources):
    specs = cameras_to_serve(None, CHOSEN, CHOSEN.cameras(sources), store)
    store.cameras.save_all(specs)
    return [spec.name for spec in specs]


def test_each_camera_of_a_recorder_keeps_a_name_without_its_key(store):
    other = SOURCE.replace("aB3", "zY8")
    names = served(store, SOURCE, other)
    assert served(store, other, SOURCE) == names[::-1]
    assert len(set(names)) == len(store.cameras.list()) == 2
    assert KEY[3:] not in "".join(names)


def test_a_stored_camera_is_resumed_under_the_name_that_it_has(store, caplog):
    store.cameras.save(CameraSpec(OLD_NAME, SOURCE, "people", paused=True))
    assert served(store, SOURCE) == [OLD_NAME]
    assert [spec.paused for spec in store.cameras.list()] == [True]
    assert "holds the key" in caplog.text


def test_so_is_one_that_was_only_run(store):
    for name in (OLD_NAME, f"{OLD_NAME}-2"):
        store.models.get_or_create(name, "people", "detect")
    specs = as_known(CHOSEN.cameras([SOURCE, SOURCE]), store)
    assert [spec.name for spec in specs] == [OLD_NAME, f"{OLD_NAME}-2"]


def test_long_keys_that_give_one_name_are_still_different_cameras(store):
    first, second = (f"rtmp://127.0.0.1/live/{KEY}{KEY}{last}" for last in "12")
    assert served(store, first) + served(store, second) == ["127.0.0.1", "127.0.0.1-2"]
