import pytest

from driftline.config.layout import LayoutSchema
from driftline.config.yaml_file import YamlFile
from driftline.domain.errors import ConfigError
from driftline.domain.layout import Layout, Line, Zone

TRIANGLE = "[[0, 0], [1, 0], [1, 1]]"


def load(tmp_path, text):
    (path := tmp_path / "layout.yaml").write_text(text)
    return YamlFile(path).validate(LayoutSchema).layout()


def test_pixels_and_frigates_polygons_become_parts_of_the_picture(tmp_path):
    text = """
Frame size: [200, 100]
zones:
  - {name: yard, points: [[0, 0], [100, 0], [100, 100]], labels: truck, dwell_s: 60}
lines:
  - {name: gate, start: [50, 0], end: [50, 100], directions: [west, east]}
privacy: ["0,0, 200,0, 200,50"]
"""
    assert load(tmp_path, text) == Layout(
        (Zone("yard", ((0, 0), (0.5, 0), (0.5, 1)), ("truck",), 60),),
        (Line("gate", (0.25, 0), (0.25, 1), (), ("west", "east")),),
        privacy=(((0, 0), (1, 0), (1, 0.5)),),
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("privacy: [[[0, 0], [640, 0], [640, 90]]]", "frame_size"),
        ("privacy: [[[0, 0], [1, 1]]]", "Privacy mask 1 has 2 points"),
        ("ignore: [[[0, 0], [0.5, 0.5], [1, 1]]]", "encloses nothing"),
        ("ignore: ['0,0,1,1,1']", "should be points"),
        ("ignore: [[[0, 0], [1, 0], [1, .nan]]]", "number"),
        (f"ignore: [{', '.join([TRIANGLE] * 33)}]", "at most 32"),
        ("lines: [{name: a, start: [0, 0], end: [0, 0]}]", "no length"),
        ("lines: [{name: a, start: [0, 0], end: [1, 0], directions: [x, X]}]", "both directions"),
        (f"zones: [{{name: a, points: {TRIANGLE}, dwell_s: 0}}]", "dwell time"),
        (f"zones: [{{name: a, points: {TRIANGLE}}}, {{name: A, points: {TRIANGLE}}}]", "Two zones"),
        (f"zones: [{{name: a, point: {TRIANGLE}}}]", "Did you mean 'points'"),
    ],
)
def test_a_mistake_names_its_file_and_cause(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=cause) as refusal:
        load(tmp_path, text)
    assert "layout.yaml" in str(refusal.value)
