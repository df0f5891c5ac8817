import av
import numpy as np
import pytest

from driftline.inference.trunks.crops import crop_boxes, equalise
from driftline.media.health import PictureHealth
from driftline.media.pictures import ArrayPicture
from driftline.media.sample.scene import SampleScene
from driftline.media.video_picture import VideoPicture


def decoded(rgb):
    return VideoPicture(av.VideoFrame.from_ndarray(rgb, format="rgb24").reformat(format="yuv420p"))


@pytest.mark.parametrize("picture_of", [decoded, ArrayPicture])
@pytest.mark.parametrize("colour", [(160, 160, 160), (170, 80, 60)], ids=["lighter", "as light"])
def test_noise_is_no_change_of_scene_and_a_small_object_is(picture_of, colour):
    rng, health = np.random.default_rng(0), PictureHealth()
    yard = np.linspace(60, 160, 640)[None, :, None] + np.zeros((360, 1, 3))

    def scene_of(pixels, time_s):
        noisy = (pixels + rng.normal(0, 2, yard.shape)).astype(np.uint8)
        assert health.check(picture_of(noisy), time_s) is None
        return health.scene

    assert len({scene_of(yard, index / 5) for index in range(5)}) == 1
    before, yard[200:212, 280:292] = health.scene, colour
    assert scene_of(yard, 1.0) != before


def test_a_shape_cut_from_the_grey_plane_is_the_one_that_is_trained_on():
    view = SampleScene(condition="day").render(10)
    picture, boxes = decoded(view.rgb), view.truth.boxes
    plane, *levels = picture.luma()
    quick = equalise(crop_boxes(plane, boxes, 64, 0.3), *levels)
    usual = equalise(crop_boxes(picture.rgb(), boxes, 64, 0.3))
    assert len(boxes)
    assert np.abs(quick.astype(int) - usual).mean() < 5
