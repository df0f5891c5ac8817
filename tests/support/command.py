"""The `driftline` command, run as a user runs it."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import psutil

LIMIT_S = 400
_MAIN = "from driftline.cli.main import main; main()"


def driftline(*arguments, status=0, **environment):
    done = subprocess.run(
        [sys.executable, "-c", _MAIN, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=LIMIT_S,
        env=os.environ | environment,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


@contextmanager
def started(*arguments, log, before="", **environment):
    """`before` is Python to run first, in the same process."""
    command = [sys.executable, "-c", f"{before}\n{_MAIN}", *map(str, arguments)]
    with log.open("w") as out:
        process = psutil.Popen(command, stdout=out, stderr=out, env=os.environ | environment)
    try:
        yield process
    finally:
        if process.poll() is None:
            process.kill()
        process.wait()


def lines(path):
    """A last line that is still being written is left out."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []
