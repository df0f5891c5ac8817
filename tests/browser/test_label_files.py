from zipfile import ZipFile

from playwright.sync_api import expect

from tests.browser.steps import button, go
from tests.support.label_files import BOX, coco_file, picture, zipped


def test_an_import_says_what_it_skipped_and_learns_background_only_by_choice(page, tmp_path):
    labels = coco_file({"a.jpg": [("car", BOX)], "b.jpg": [], "c.jpg": []})
    pictures = {f"{name}.jpg": picture(seed) for seed, name in enumerate("abc")}
    (file := tmp_path / "labels.zip").write_bytes(zipped(pictures | {"a.json": labels}))
    go(page, "Label")
    for is_ticked, outcome in (
        (False, "Imported 1 label. Skipped 2 images without labels."),
        (True, "Imported 3 labels. Skipped 1 label that the camera already has."),
    ):
        button(page, "Import").click()
        page.get_by_label("ZIP file").set_input_files(file)
        page.get_by_label("Every object is boxed").set_checked(is_ticked)
        button(page, "Upload").click()
        expect(page.get_by_text(outcome)).to_be_visible()

    button(page, "Export").click()
    page.get_by_label("Format").select_option("yolo")
    with page.expect_download() as download:
        button(page, "Download").click()
    assert len(ZipFile(download.value.path()).read("checked.txt").splitlines()) == 3
