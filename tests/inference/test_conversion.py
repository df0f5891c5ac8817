import os
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from driftline.domain.errors import ModelError
from driftline.inference.conversion import convert


@pytest.mark.parametrize("isolate", [False, True])
def test_a_failure_is_one_message_and_leaves_no_entry(tmp_path, isolate):
    with pytest.raises(ModelError, match=r"Model broken cannot be loaded: .*PosixPath"):
        convert("broken", int, tmp_path / "entry", isolate=isolate)
    assert list(tmp_path.iterdir()) == []


def test_a_child_that_dies_is_reported(tmp_path):
    dies = partial(os.execl, sys.executable, sys.executable, "-c", "raise SystemExit(9)")
    with pytest.raises(ModelError, match="status 9"):
        convert("big", dies, tmp_path / "entry", isolate=True)


def test_the_child_does_not_outlive_its_parent(tmp_path):
    (tmp_path / "endless.py").write_text(
        "import time\ndef recipe(draft):\n    (draft / 'begun').touch()\n    time.sleep(600)"
    )
    script = (
        "import endless, pathlib; from driftline.inference.conversion import convert;"
        "convert('m', endless.recipe, pathlib.Path('entry').resolve(), isolate=True)"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment) as parent:
        try:
            _wait_until(lambda: any(tmp_path.glob(".draft-*/begun")))
            (child,) = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    _wait_until(lambda: _has_ended(child))


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
