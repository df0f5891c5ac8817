"""Schemathesis sends each operation input that fits its schema, and input that does not."""

import re

import numpy as np
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from driftline.media.pictures import encode_jpeg
from tests.support.questions import question
from tests.support.served import Served

_CAMERA = {"name": "gate", "source": "sample:day", "paused": True}
_REAL = {"name": "gate", "stage": "type", "id": 1, "number": 1, "batch": "1", "lesson": "type"}


def test_no_request_gives_a_server_error(data_dir, monkeypatch):
    # No search for cameras may reach this machine's real network.
    monkeypatch.setattr("driftline.api.routes.onvif.own_addresses", list)
    with Served(data_dir, token="fuzz") as server, server.client("fuzz") as admin:
        schema = schemathesis.openapi.from_dict(admin.get("/openapi.json").json())
        operations = [found.ok() for found in schema.get_all_operations()]
        assert len(operations) > 25
        server.store.blobs.put("frames/1.jpg", encode_jpeg(np.zeros((360, 640, 3), np.uint8)))
        assert server.store.samples.add(question(image_key="frames/1.jpg")).id == _REAL["id"]
        for operation in operations:
            # An endless stream has no reply to judge.
            if not operation.path.endswith(("/mjpeg", "/api/results")):
                admin.post("/api/cameras", json=_CAMERA)
                _fuzz(operation, server.url)


def _fuzz(operation, url):
    cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

    @settings(
        max_examples=12,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.booleans())
    def check(case, on_real_things):
        if on_real_things and case.path_parameters:
            case.path_parameters = {name: _REAL[name] for name in case.path_parameters}
        # A made-up address or device must never be opened.
        if isinstance(case.body, dict) and re.search("[:/]", str(case.body.get("source"))):
            case.body["source"] = "sample:day"
        if isinstance(case.body, dict) and "://" in str(case.body.get("url")):
            case.body["url"] = f"{url}/healthz"
        if isinstance(case.body, dict) and isinstance(case.body.get("address"), str):
            case.body["address"] = f"{url}/healthz"
        reply = case.call(base_url=url, headers={"Authorization": "Bearer fuzz"})
        assert reply.status_code < 500, (operation.label, case.path_parameters, case.body)

    check()
