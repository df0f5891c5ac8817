"""All that a user's program can rely on by name, one item a line. See `tests/test_surface.py`.

It asks a real server where it can, so that it also runs on an earlier release's code.
"""

import dataclasses
import inspect
import json
import re
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import driftline  # isort: skip

import grpc
import httpx
import typer
from tritonclient.grpc import service_pb2

from driftline.api.app import ROUTERS
from driftline.cli.main import app
from driftline.config import destinations, manifests, pipelines, regions, repository, site_file
from driftline.domain.results import Attribute, FoundObject, FrameResult, Status
from tests.support.command import started
from tests.support.model_repository import LOOKUP, add_model
from tests.support.rtsp import free_port
from tests.support.waiting import LIMIT_S, eventually

LISTS = Path(__file__).parents[1] / "surface"

_TOKEN = "a-token-for-the-test"
_FILES = {
    "site": site_file._Site,
    "site.cameras[]": site_file._Camera,
    "site.destinations[]": destinations._InFile,
    "pipeline": pipelines._Pipeline,
    "manifest": manifests._Manifest,
    "regions": regions._Regions,
    "served-model": repository._Model,
}
_INFER = {"id": "1", "inputs": [{"name": "index", "datatype": "INT64", "shape": [1], "data": [0]}]}
_V2_ROUTES = [
    *(("GET", path) for path in ("", "/health/live", "/health/ready", "/models/stats")),
    *(
        (method, f"/models/{{model}}{version}{action}")
        for version in ("", "/versions/{version}")
        for method, action in (
            ("POST", "/infer"),
            *(("GET", action) for action in ("", "/ready", "/config", "/stats")),
        )
    ),
    *(
        (method, f"/{kind}sharedmemory{region}/{action}")
        for kind in ("system", "cuda")
        for region in ("", "/region/{region}")
        for method, action in (("GET", "status"), ("POST", "register"), ("POST", "unregister"))
        if region or action != "register"
    ),
    *(("POST", f"/repository/{p}") for p in ("index", "models/{model}/load")),
    ("POST", "/repository/models/{model}/unload"),
]
"""The protocol's routes are matched by pattern, so they can only be tried."""


def surface(folder):
    with _server(folder) as (client, grpc_port):
        served = {*_documented(client), *_undocumented(client), *_v2(client), *_metrics(client)}
        served |= set(_grpc(grpc_port))
    commands = _command(typer.main.get_command(app), "driftline")
    return served | {*commands, *_variables(), *_results(), *_files(), *_python()}


def listed(path):
    return set(path.read_text(encoding="utf-8").splitlines())


@contextmanager
def _server(folder):
    add_model(folder / "models", "lookup", LOOKUP)
    port, grpc_port, log = free_port(), free_port(), folder / "log"
    arguments = ["serve", "--no-sample", "--shared-memory", "--data-dir", folder / "data"]
    arguments += ["--port", port, "--grpc-port", grpc_port, "--model-repository", folder / "models"]
    with (
        started(*arguments, log=log, DRIFTLINE_TOKEN=_TOKEN) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {_TOKEN}"},
            trust_env=False,
            timeout=LIMIT_S,
        ) as client,
    ):
        eventually(lambda: f":{port}/login" in log.read_text() or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        eventually(lambda: client.get("/v2/health/ready").is_success)
        yield client, grpc_port


def _fields(schema, document, path="", within=()):
    """The paths of a JSON Schema's properties, and the values of those that have a fixed set."""
    if reference := schema.get("$ref"):
        if reference not in within:
            target = document
            for step in reference.split("/")[1:]:
                target = target[step]
            yield from _fields(target, document, path, (*within, reference))
        return
    for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield f"{path}={value}"
    for name, part in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _fields(part, document, f"{path}.{name}", within)
    for key, step in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(part := schema.get(key), dict):
            yield from _fields(part, document, path + step, within)
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        for part in schema.get(key, ()):
            yield from _fields(part, document, path, within)


def _keys(value, path=""):
    """The paths of the keys in a JSON value."""
    if isinstance(value, dict):
        for name, part in value.items():
            yield f"{path}.{name}"
            yield from _keys(part, f"{path}.{name}")
    elif isinstance(value, list):
        for part in value:
            yield from _keys(part, f"{path}[]")


def _documented(client):
    document = client.get("/openapi.json").raise_for_status().json()
    yield "http GET /openapi.json"
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield (route := f"http {method.upper()} {path}")
            for each in operation.get("parameters", ()):
                yield (parameter := f"{route} {each['in']} {each['name']}")
                yield from _fields(each["schema"], document, parameter)
            replies = operation["responses"].items()
            bodies = {status: body for status, body in replies if status.startswith("2")}
            yield from (f"{route} {status}" for status in bodies)
            for part, body in (*bodies.items(), ("request", operation.get("requestBody", {}))):
                for content in body.get("content", {}).values():
                    yield from _fields(content.get("schema", {}), document, f"{route} {part} body")


def _undocumented(client):
    for route in (route for router in ROUTERS for route in router.routes):
        if not hasattr(route, "methods"):
            yield f"http WEBSOCKET {route.path}"
        elif not route.include_in_schema:
            yield from (f"http {method} {route.path}" for method in route.methods)
    if client.get("/static/login.html").is_success:
        yield "http GET /static/{file}"


def _v2(client):
    for method, path in _V2_ROUTES:
        address = "/v2" + path.format(model="lookup", version=1, region="none")
        reply = client.request(method, address, json=_INFER if path.endswith("infer") else None)
        # With no region of that name, a refusal that is about the region shows the route.
        if reply.is_success or ("{region}" in path and "route" not in reply.json()["error"]):
            yield (route := f"http {method} /v2{path}")
            yield from _keys(reply.json(), f"{route} {reply.status_code} body")


def _grpc(port):
    service = service_pb2.DESCRIPTOR.services_by_name["GRPCInferenceService"]
    login = [("authorization", f"Bearer {_TOKEN}")]
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        grpc.channel_ready_future(channel).result(LIMIT_S)
        for name in (f"/{service.full_name}/{method.name}" for method in service.methods):
            call = channel.stream_stream(name)(iter([b""]), timeout=LIMIT_S, metadata=login)
            try:
                list(call)
            except grpc.RpcError as error:
                if error.code() is grpc.StatusCode.UNIMPLEMENTED:
                    continue
            yield f"grpc {name}"


def _metrics(client):
    for name, kind in re.findall(r"(?m)^# TYPE (driftline_\S+) (\w+)", client.get("/metrics").text):
        yield f"metric {name} {kind}"


def _command(command, name):
    yield f"command {name}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        if each in arguments:
            names = [f"argument {arguments.index(each) + 1}"]
        else:
            names = [*each.opts, *each.secondary_opts]
        yield from (f"command {name} {flag}" for flag in names)
        if each.envvar:
            yield f"command {name} ${each.envvar}"
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _command(subcommand, f"{name} {word}")


def _variables():
    for path in Path(driftline.__file__).parent.rglob("*.py"):
        for name in re.findall(r'"(DRIFTLINE_[A-Z_]+)"', path.read_text(encoding="utf-8")):
            yield f"variable {name}"


def _results():
    found = FoundObject((0, 0, 1, 1), "car", 1.0, 1, {"*": Attribute("bus", 1.0)}, region="bay")
    result = FrameResult("gate", 0, 0.0, Status.ON_TIME, 1.0, 1, 1, objects=(found,), image="a.png")
    yield from _keys(json.loads(json.dumps(result.to_json())), "result line")
    yield from (f"result line.status={status.value}" for status in Status)


def _files():
    for name, model in _FILES.items():
        schema = model.model_json_schema()
        yield from _fields(schema, schema, f"file {name}")


def _python():
    for name in driftline.__all__:
        yield f"python driftline.{name}"
        if dataclasses.is_dataclass(value := getattr(driftline, name)):
            yield from (f"python driftline.{name}.{f.name}" for f in dataclasses.fields(value))
        elif inspect.isfunction(value):
            for place, each in enumerate(inspect.signature(value).parameters.values(), 1):
                how = "keyword" if each.kind is each.KEYWORD_ONLY else f"argument {place}"
                default = "" if each.default is each.empty else f"={each.default!r}"
                yield f"python driftline.{name} {how} {each.name}{default}"


if __name__ == "__main__":
    target = LISTS / f"{sys.argv[1]}.txt"
    with tempfile.TemporaryDirectory() as scratch:
        items = surface(Path(scratch))
    others = (listed(path) for path in LISTS.glob("*.txt") if path != target)
    items = items.difference(*others).union(listed(target) if target.exists() else ())
    target.write_text("".join(f"{item}\n" for item in sorted(items)), encoding="utf-8")
