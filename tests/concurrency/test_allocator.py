"""What threads have freed goes back to the system."""

import subprocess
import sys

PROGRAM = """
import threading, psutil
from driftline.concurrency.allocator import release_memory, use_one_heap
use_one_heap()
b"x" * 30_000_000  # Once so large a block is freed, glibc takes smaller ones from its heaps.
together = threading.Barrier(6)
def work(size=20_000_000):
    block = b"x" * size
    together.wait()
before = psutil.Process().memory_info().rss
threads = [threading.Thread(target=work) for _ in range(6)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
release_memory()
print(psutil.Process().memory_info().rss - before)
"""


def test_threads_that_have_ended_keep_none_of_the_memory_that_they_used():
    assert int(subprocess.check_output([sys.executable, "-c", PROGRAM])) < 10_000_000
