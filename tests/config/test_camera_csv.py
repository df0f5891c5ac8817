from pathlib import Path

import pytest

from driftline.config.camera_file import MAX_BYTES, read_cameras
from driftline.domain.errors import ConfigError

CLEAN = """\
name,source,username,password,fps,paused
Café,rtsp://192.0.2.1/a,admin,"007,;",2.5,no
Yard,sample,,,,
"""
GERMAN = """\
Cameras, north site;;;;;

Camera Name;URL;User;Password;FPS;Paused;Notes
 Café ; rtsp://192.0.2.1/a ;admin;"007,;";2,5;FALSE;by the door
;;;;;
Yard;sample
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        GERMAN.encode(),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(write, saved):
    for listed in (read_cameras(write("a.csv", saved)), read_cameras(Path("a.csv"), saved)):
        assert [(e.name, e.source, e.username, e.password, e.settings) for e in listed.entries] == [
            ("Café", "rtsp://192.0.2.1/a", "admin", "007,;", {"fps": 2.5, "paused": False}),
            ("Yard", "sample", None, None, {}),
        ]


def test_a_column_that_holds_something_and_is_not_used_is_named():
    text = "Name,URL,user,pwd,Frame Rate,Empty,Address,\ngate,rtsp://192.0.2.1/a,me,pw,25,,Kew,x"
    listed = read_cameras(Path("a.csv"), text.encode())
    assert [(e.password, e.settings) for e in listed.entries] == [("pw", {})]
    (note,) = listed.left_out
    assert note.startswith("These columns are ignored: 'Frame Rate', 'Address', 'column 8'. ")
    assert read_cameras(Path("a.csv"), CLEAN.encode()).left_out == ()


MISTAKES = {
    "a.csv, line 1: the header lacks these columns: source": CLEAN.replace("source", "ip"),
    "a.csv, line 2: fps is 'fast'": CLEAN.replace("2.5", "fast"),
    "a.csv, line 2: paused is 'maybe'. Write yes or no": CLEAN.replace("no", "maybe"),
    "a.csv, line 2: there are more cells than columns": CLEAN.replace('"', ""),
    "a.csv, line 3: source is empty": CLEAN.replace("sample", ""),
    "a.csv, line 3: the camera 'Café' is also on line 2": CLEAN.replace("Yard", "Café"),
    "a.csv: it lists no cameras": "name,source\n",
    "a.csv: it is over the limit of 1 MiB": CLEAN + " " * MAX_BYTES,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_has_its_file_line_and_cause(message):
    with pytest.raises(ConfigError) as caught:
        read_cameras(Path("a.csv"), MISTAKES[message].encode())
    assert str(caught.value).startswith(message)
