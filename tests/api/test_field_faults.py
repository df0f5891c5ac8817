import pytest

CAMERA = {"name": "door", "source": "rtsp://me:hush@127.0.0.1:9/"}
HOOK = {"name": "hook", "url": "http://127.0.0.1:9/"}
LINE = {"name": "gate", "start": [0, 0], "end": [0, 0]}


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("cameras", {"source": "sample"}, "The name (`name`) is missing."),
        ("cameras", CAMERA | {"name": ""}, "The name (`name`) must not be empty."),
        ("cameras", CAMERA | {"slo_ms": "soon"}, "The deadline (`slo_ms`) must be a number."),
        ("cameras", CAMERA | {"fsp": 5}, "The fsp (`fsp`) is not a known setting."),
        (
            "cameras",
            CAMERA | {"source": CAMERA["source"] * 100},
            "The source (`source`) is too long. Use at most 2,000 characters.",
        ),
        (
            "cameras",
            CAMERA | {"layout": {"lines": [LINE]}},
            "The line 'gate' has no length. Move its ends apart (`layout`).",
        ),
        ("cameras", [], "The request must be a JSON object."),
        (
            "destinations",
            HOOK | {"cooldown_s": -1},
            "The cooldown (`cooldown_s`) must be 0 or more.",
        ),
    ],
)
def test_a_refused_field_is_explained_in_the_words_of_its_form(admin, path, body, message):
    reply = admin.post(f"/api/{path}", json=body)
    assert (reply.status_code, reply.json()) == (422, {"detail": message})
