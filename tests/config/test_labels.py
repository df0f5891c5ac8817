import pytest

from driftline.config.labels import LabelRow, load_labels
from driftline.domain.errors import ConfigError

HEADER = "frame,x,y,w,h,label,track\n"


def test_labels_of_a_video_go_by_frame(write):
    assert load_labels(write("truth.csv", HEADER + "0,1.5,2,3,4,car,\n12.0,1,2,3,4,bus,7")) == (
        LabelRow(0, None, (1.5, 2, 4.5, 6), "car"),
        LabelRow(12, None, (1, 2, 4, 6), "bus"),
    )


def test_labels_of_a_folder_go_by_image_and_region(write):
    path = write("truth.csv", "image,weather,bay,x,y,w,h,label\na.jpg,sunny,01,1,2,3,4,free")
    assert load_labels(path) == (LabelRow(None, "a.jpg", (1, 2, 4, 6), "free", "01"),)


def test_a_label_takes_the_spelling_of_the_class_that_it_matches(write):
    path = write("truth.csv", HEADER + "0,1,2,3,4,CAR\n0,1,2,3,4,Van")
    assert [row.label for row in load_labels(path, classes=("car", "bus"))] == ["car", "Van"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no rows"),
        (HEADER + "-1,1,2,3,4,car", "line 2: frame is '-1'"),
        (HEADER + "1.000,1,2,3,4,car", "line 2: frame is '1.000'"),
        (HEADER + "1,1,2,3,4,", "line 2: label is empty"),
        (HEADER + "1,1,2,3,4,c\x1bar", "line 2: .*unprintable"),
        ("x,y,w,h,label\n1,2,3,4,car", "line 2: this row names no picture"),
    ],
)
def test_a_wrong_label_is_refused_with_its_line(write, text, message):
    with pytest.raises(ConfigError, match=message):
        load_labels(write("truth.csv", text))
