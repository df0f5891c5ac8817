"""A camera whose pixels are not square, on every page that shows its picture."""

import pytest
from playwright.sync_api import expect

from driftline.domain.cameras import CameraSpec, Region
from driftline.storage.store import Store
from tests.browser.steps import go, open_camera
from tests.support.clips import pattern_clip
from tests.support.served import data_folder
from tests.support.waiting import eventually

WIDE = pytest.approx(16 / 9, abs=0.02)


@pytest.fixture(scope="module")
def data(tmp_path_factory, model_cache):
    folder = tmp_path_factory.mktemp("site")
    clip = pattern_clip(folder / "wide.mp4", "320x360", options="-vf setsar=2")
    bay = Region("bay", (40, 90, 120, 250))
    with Store.open(data := data_folder(folder, model_cache)) as store:
        store.cameras.save(CameraSpec("wide", str(clip), "parking", 2, 20_000, regions=(bay,)))
    return data


def shape(locator):
    box = locator.bounding_box()
    return box["width"] / box["height"]


def test_every_picture_has_the_true_shape_and_regions_keep_their_place(page):
    eventually(lambda: page.api("GET", "/api/samples"))
    camera = page.api("GET", "/api/cameras/wide")
    assert (camera["size"], camera["shown_size"]) == ([320, 360], [640, 360])

    open_camera(page, "wide")
    expect(page.locator(".player")).to_have_css("aspect-ratio", "640 / 360")
    poster = page.locator(".player camera-snapshot img")
    assert poster.evaluate("image => image.naturalWidth / image.naturalHeight") == WIDE

    page.get_by_role("button", name="masks").click()
    assert shape(page.get_by_label("The picture")) == WIDE
    page.keyboard.press("Escape")

    page.get_by_role("button", name="regions").click()
    assert shape(page.locator(".boxes")) == WIDE
    assert shape(page.locator(".boxes .box")) == pytest.approx(1, abs=0.02)
    page.keyboard.press("Escape")

    go(page, "Label")
    assert shape(page.locator(".boxes")) == WIDE
    assert shape(page.locator(".boxes .box")) == pytest.approx(1, abs=0.02)
