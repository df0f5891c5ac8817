"""`driftline serve` in a process of its own, as a benchmark's subject."""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from driftline.benchmarks.rtsp_rig import free_port
from driftline.domain.errors import ModelError

_WAIT_LIMIT_S = 900
_REPLY_LIMIT_S = 60
_STOP_LIMIT_S = 60


@dataclass(frozen=True, slots=True)
class ServeProcess:
    """Every failure is a `ModelError` that quotes the end of the log."""

    url: str
    token: str = field(repr=False)
    process: "subprocess.Popen[bytes]"
    client: httpx.Client
    log: Path

    def get(self, path: str, **query: int) -> Any:
        return self._call("GET", path, params=query).json()

    def text(self, path: str) -> str:
        return self._call("GET", path).text

    def post(self, path: str, body: Any = None) -> Any:
        """It may have to wait for a model's download."""
        return self._call("POST", path, json=body, timeout=_WAIT_LIMIT_S).json()

    def is_accepted(self, path: str, body: Any) -> bool:
        """Posts it. False if the server has no room for it."""
        return self._call("POST", path, httpx.codes.CONFLICT, json=body).is_success

    def wait_for(
        self, what: str, condition: Callable[[], bool], limit_s: float = _WAIT_LIMIT_S
    ) -> None:
        give_up_s = time.monotonic() + limit_s
        while self.process.poll() is None:
            with suppress(httpx.TransportError):
                if condition():
                    return
            if time.monotonic() > give_up_s:
                raise self._failure(f"Waited {limit_s} s for {what}. Try again on an idle machine")
            time.sleep(0.2)
        raise self._failure("The server stopped")

    def _call(self, method: str, path: str, *expected: int, **options: Any) -> httpx.Response:
        """`expected` are the statuses of refusals that are no failure."""
        try:
            reply = self.client.request(method, path, **options)
        except httpx.HTTPError as error:
            raise self._failure(f"{path} failed with {type(error).__name__}") from None
        if not reply.is_success and reply.status_code not in expected:
            raise self._failure(f"{path} answered {reply.status_code}: {reply.text[:300]}")
        return reply

    def _failure(self, cause: str) -> ModelError:
        return ModelError(f"{cause}. The server's log ends:\n{self.log.read_text()[-1500:]}")


@contextmanager
def serve_process(
    arguments: Sequence[object], log: Path, python: Path | None = None
) -> Iterator[ServeProcess]:
    """On a free port, with a token of its own. Yields once it answers.

    `python` has another release installed, which is run in place of this one.
    """
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    token = secrets.token_urlsafe()
    headers = {"Authorization": f"Bearer {token}"}
    command = [*interpreter(python), "-c", "from driftline.cli.main import main; main()", "serve"]
    command += map(str, (*arguments, "--port", port))
    # The user's own database is a real site's, and must play no part.
    settings = {**os.environ, "DRIFTLINE_TOKEN": token}
    settings.pop("DRIFTLINE_DATABASE_URL", None)
    if python:  # Its own children are not isolated.
        settings.pop("PYTHONPATH", None)
    with (
        log.open("w") as out,
        httpx.Client(base_url=url, headers=headers, timeout=_REPLY_LIMIT_S, trust_env=False) as web,
        subprocess.Popen(command, env=settings, stdout=out, stderr=out) as process,
    ):
        try:
            server = ServeProcess(url, token, process, web, log)
            server.wait_for("the server to start", lambda: web.get("/healthz").is_success)
            yield server
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_LIMIT_S)
            process.kill()


def interpreter(python: Path | None) -> list[str]:
    """Another release's is isolated, or `PYTHONPATH` could hand it this release's code."""
    return [str(python.absolute()), "-I"] if python else [sys.executable]


def is_student_serving(camera: Any) -> bool:
    """Of a camera as the API gives it. It is live long before, on the teacher."""
    return bool(camera["detector"] and camera["detector"]["rung"] == "student")
