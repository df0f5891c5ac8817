import numpy as np
import pytest

from driftline.domain.errors import SourceError
from driftline.media.pictures import encode_jpeg
from driftline.media.source_check import check_source
from tests.support.watching import Watch, read_all

JPEG = encode_jpeg(np.zeros((24, 32, 3), np.uint8))


def test_names_in_any_case_and_every_suffix_of_jpeg_are_read_in_natural_order(tmp_path, caplog):
    names = ["apple.jpg", "Banana.JFIF", "img1.jfif", "IMG2.jpe", "Img010.PJPEG", "img11.jpg"]
    for name in (*names, ".DS_Store", "._apple.jpg", "Thumbs.db"):
        (tmp_path / name).write_bytes(JPEG)
    assert [frame.name for frame in read_all(tmp_path).frames] == names
    assert caplog.messages == []


def test_what_is_skipped_is_named_once_however_often_the_folder_is_played(tmp_path, caplog):
    (tmp_path / "1.jpg").write_bytes(JPEG)
    (tmp_path / "3 more").mkdir()
    for name in ("2.heic", "4.txt", "5.txt", "6.jpg"):
        (tmp_path / name).write_text("not a picture")
    with Watch(tmp_path, loop=True) as watch:
        watch.until_frames(3)
    others, broken = caplog.messages
    assert "2.heic, 3 more, 4.txt and 1 more" in others
    assert "6.jpg: The data is not a picture" in broken


def test_a_folder_of_pictures_that_cannot_be_read_says_what_it_holds(tmp_path):
    (tmp_path / "IMG_1.HEIC").touch()
    with pytest.raises(SourceError, match=r"only the likes of IMG_1\.HEIC"):
        check_source(str(tmp_path))
