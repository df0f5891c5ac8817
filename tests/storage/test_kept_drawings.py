from dataclasses import replace

from driftline.domain.cameras import CameraSpec, Region
from driftline.domain.layout import Layout, Zone
from driftline.storage.purge import purge, removed_cameras

SHAPE = ((0, 0), (0.5, 0), (0.5, 1))
PLAIN = CameraSpec("door", "sample", "traffic")
DRAWN = replace(
    PLAIN,
    layout=Layout((Zone("yard", SHAPE),), ignore=(SHAPE,), privacy=(SHAPE,)),
    regions=(Region("bay", (0, 0, 9, 9)),),
)


def test_shapes_return_with_a_camera_of_the_same_name_until_it_is_purged(store):
    store.cameras.save(DRAWN)
    store.cameras.remove("door")
    assert store.cameras.with_kept_drawings(PLAIN) == DRAWN
    store.cameras.save(PLAIN)
    assert store.cameras.list() == [DRAWN]

    store.cameras.remove("door")
    assert [camera.name for camera in removed_cameras(store)] == ["door"]
    purge(store, "door")
    store.cameras.save(PLAIN)
    assert store.cameras.list() == [PLAIN]


def test_zones_of_its_own_do_not_unmask_a_camera_but_an_edit_does(store):
    store.cameras.save(DRAWN)
    store.cameras.remove("door")
    lawn = Layout((Zone("lawn", SHAPE),))
    store.cameras.save(replace(PLAIN, layout=lawn))
    assert store.cameras.list()[0].layout == replace(lawn, privacy=(SHAPE,))

    store.cameras.save(PLAIN)
    store.cameras.remove("door")
    assert store.cameras.with_kept_drawings(PLAIN) == PLAIN
