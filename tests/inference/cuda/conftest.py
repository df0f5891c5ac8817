"""A stand-in for the driver, so that every decision about GPUs is tested on a CPU."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from driftline.inference.cuda.driver import Driver, DriverError, Gpu, GreenStream, SmGroup
from driftline.inference.cuda.partitions import Need, open_partitions
from driftline.inference.cuda.stand_in import StandInDriver


class PaperDriver(Driver):
    """Splits as the reference describes, and notes which multiprocessors each stream was given."""

    def __init__(self):
        self.cards = [Gpu(n, "Hopper", 132, (9, 0), 80 << 30, f"0:{n}", 13000) for n in (0, 1)]
        self.green, self.priorities = {}, []
        self.splits = 0
        self.can_split = self.takes_leftovers = True
        self.max_contexts = 99

    def split(self, gpu, sms_each):
        if not self.can_split:
            raise DriverError("too old")
        self.splits += 1
        whole = gpu.sm_count // sms_each * sms_each
        groups = [SmGroup(sms_each, range(n, n + sms_each)) for n in range(0, whole, sms_each)]
        return groups, SmGroup(gpu.sm_count - whole, range(whole, gpu.sm_count))

    def green_stream(self, gpu, groups, priority):
        uneven = len({group.sm_count for group in groups}) > 1
        if len(self.green) == self.max_contexts or (uneven and not self.takes_leftovers):
            raise DriverError("refused")
        handle = self.plain_stream(gpu, priority)
        self.green[handle] = [sm for group in groups for sm in group.resource]
        return GreenStream(handle, None)

    def destroy(self, stream):
        del self.green[stream.handle]

    def plain_stream(self, gpu, priority):
        self.priorities.append(priority)
        return len(self.priorities)

    def use_stream(self, gpu, handle):
        return nullcontext()


@pytest.fixture
def driver():
    return PaperDriver()


@pytest.fixture
def stand_in(request):
    """Two partitions of a card that no other test has used."""
    driver = StandInDriver()
    gpu = replace(driver.gpus()[0], name=request.node.nodeid)
    return open_partitions(gpu, [Need("first", 1), Need("second", 1)], driver)
