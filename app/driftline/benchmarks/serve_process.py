"""`driftline serve` in a process of its own, as a benchmark's subject."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_STOP_LIMIT_S = 60


@contextmanager
def serve_process(
    arguments: Sequence[object], token: str, log: Path
) -> Iterator["subprocess.Popen[bytes]"]:
    command = [sys.executable, "-c", "from driftline.cli.main import main; main()", "serve"]
    # The user's own database is a real site's, and must play no part.
    settings = {**os.environ, "DRIFTLINE_TOKEN": token}
    settings.pop("DRIFTLINE_DATABASE_URL", None)
    command += map(str, arguments)
    with (
        log.open("w") as out,
        subprocess.Popen(command, env=settings, stdout=out, stderr=out) as it,
    ):
        try:
            yield it
        finally:
            it.terminate()
            with suppress(subprocess.TimeoutExpired):
                it.wait(_STOP_LIMIT_S)
            it.kill()
