"""An engine whose event loop has stopped is ended, whatever its other threads do."""

import asyncio
import signal
import subprocess
import sys

from driftline.cluster.local import engine_process
from driftline.cluster.local.engine_process import EngineProcess

DEADLOCKED = """
import hashlib, threading
def decode():
    while True:
        hashlib.sha256(bytes(10**6))
threading.Thread(target=decode).start()
print(flush=True)
threading.Event().wait()
"""


async def test_a_deadlocked_loop_is_frozen_though_its_readers_work_on(monkeypatch):
    monkeypatch.setattr(engine_process, "_LOOK_EVERY_S", 0.05)
    monkeypatch.setattr(engine_process, "_FROZEN_LOOKS", 10**6)
    with subprocess.Popen([sys.executable, "-c", DEADLOCKED], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            await asyncio.wait_for(EngineProcess("1", None, child.pid, None)._kill_if_frozen(), 60)
            assert child.wait() == -signal.SIGKILL
        finally:
            child.kill()
