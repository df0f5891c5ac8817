import socket
import subprocess
import sys

import pytest
import tritonclient.grpc

from driftline.api.settings import V2Settings
from driftline.domain.errors import ConfigError
from tests.support.model_repository import LOOKUP, add_model
from tests.support.served import Served


def test_grpc_uses_the_servers_certificate_and_a_port_of_its_own(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", cert, "-keyout", key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        v2 = V2Settings(taken.getsockname()[1])
        with pytest.raises(ConfigError, match="--grpc-port"):
            Served(tmp_path / "data", v2=v2).__enter__()
    address = f"127.0.0.1:{v2.grpc_port}"
    with (
        Served(tmp_path / "data", tls_cert=cert, tls_key=key, v2=v2),
        tritonclient.grpc.InferenceServerClient(
            address, ssl=True, root_certificates=cert
        ) as client,
    ):
        assert client.is_server_live()


def test_http_and_yaml_need_no_extra(tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.split(".")[0] in ("grpc", "tritonclient")]:
        monkeypatch.setitem(sys.modules, name, None)
    add_model(tmp_path / "models", "yaml", LOOKUP, "max_batch_size: 2", config_name="config.yaml")
    add_model(tmp_path / "models", "pbtxt", LOOKUP, "max_batch_size: 2")
    body = {"inputs": [{"name": "index", "datatype": "INT64", "shape": [1], "data": [1]}]}
    with (
        Served(tmp_path / "data", tmp_path / "models", token="a") as server,
        server.client("a") as web,
    ):
        assert web.post("/v2/models/yaml/infer", json=body).json()["outputs"][0]["data"] == [20]
        assert "driftline[triton]" in web.post("/v2/models/pbtxt/infer", json=body).json()["error"]
    with pytest.raises(ConfigError, match=r"driftline\[triton\]"):
        Served(tmp_path / "data", v2=V2Settings(8001)).__enter__()
