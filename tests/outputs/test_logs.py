import io
import json
import logging

from driftline.media.credentials import mask_secrets
from driftline.outputs.logs import JsonFormatter, TextFormatter

SOURCE = "rtsp://admin:hush@127.0.0.1/a"


def logged(formatter):
    log, handler = logging.Logger("driftline.test"), logging.StreamHandler(io.StringIO())
    handler.setFormatter(formatter)
    log.addHandler(handler)
    fields = {"camera": 'a "b"', "source": SOURCE, "tries": 3, "fps": float("nan"), "level": "x"}
    try:
        raise OSError(f"Cannot open {SOURCE}")
    except OSError:
        log.exception("Lost %s\nagain", SOURCE, extra=fields)
    return handler.stream.getvalue()


def test_a_record_is_one_line_of_json_with_its_fields():
    (line,) = logged(JsonFormatter(mask_secrets)).splitlines()
    record = json.loads(line)
    assert record.pop("time").endswith("Z")
    assert record.pop("exception").endswith("OSError: Cannot open rtsp://admin:***@127.0.0.1/a")
    assert record == {
        "level": "error",
        "logger": "driftline.test",
        "message": "Lost rtsp://admin:***@127.0.0.1/a\nagain",
        "camera": 'a "b"',
        "source": "rtsp://admin:***@127.0.0.1/a",
        "tries": 3,
        "fps": None,
    }


def test_text_lines_hide_passwords_too():
    text = logged(TextFormatter(mask_secrets))
    assert text.startswith("Lost rtsp://admin:***@") and "Traceback" in text and "hush" not in text
