"""A real nginx on loopback, with the configuration that the manual gives."""

import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.receiver import certificate
from tests.support.rtsp import free_port
from tests.support.waiting import eventually

RECIPE = Path(__file__).resolve().parents[2] / "deploy" / "nginx.conf"
ADDRESS = "127.0.0.2"
"""From which it connects, as a proxy in another container would."""


@contextmanager
def nginx(folder, upstream, changes=None):
    """Yields its URL. `changes` are further replacements in the recipe."""
    port = free_port()
    cert, key = certificate(folder)
    site = RECIPE.read_text()
    for old, new in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/driftline.pem": str(cert),
        "/etc/ssl/driftline.key": str(key),
        "http://127.0.0.1:8080;": f"{upstream}; proxy_bind {ADDRESS};",
        **(changes or {}),
    }.items():
        assert old in site
        site = site.replace(old, new)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder / 'nginx.pid'}; events {{}}\n"
        f"http {{ access_log off; {temporary}\n{site} }}"
    )
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            eventually(lambda: process.poll() is not None or _is_listening(port))
            assert process.poll() is None, "nginx refused its configuration."
            yield f"https://127.0.0.1:{port}"
        finally:
            process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
