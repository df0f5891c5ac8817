"""Mistakes with `--ray`, which are all found before Ray is imported."""

import socket
import sys

import pytest

from driftline.cluster.joining import head_of
from driftline.domain.errors import ConfigError
from driftline.engine.options import Options
from driftline.storage.store import Store


@pytest.mark.parametrize(
    ("address", "lease_s", "listens", "cause"),
    [
        ("", "", False, "HOST:PORT"),
        ("local", "", False, "HOST:PORT"),
        ("ray://127.0.0.1:{port}", "", False, "Ray Client"),
        ("127.0.0.1:{port}", "", False, "Nothing answers"),
        ("127.0.0.1:{port}", "soon", False, "DRIFTLINE_LEASE_S"),
        ("127.0.0.1:{port}", "", True, r"pip install 'driftline\[ray\]'"),
    ],
)
async def test_a_mistake_names_its_fix(address, lease_s, listens, cause, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setenv("DRIFTLINE_LEASE_S", lease_s)
    with socket.socket() as own, Store.open(tmp_path) as store:
        own.bind(("127.0.0.1", 0))
        if listens:
            own.listen()
        with pytest.raises(ConfigError, match=cause):
            async with head_of(address.format(port=own.getsockname()[1]), store, Options()):
                pass
