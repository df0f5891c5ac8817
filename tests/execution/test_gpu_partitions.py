"""The live dispatcher, with the CPU standing in for its GPUs."""

import asyncio
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pytest

from driftline.concurrency.cpu import CpuAccount
from driftline.engine.gpu_admission import advise_gpus
from driftline.engine.other_load import OtherLoad
from driftline.engine.usage import UsageGauge
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.request_work import RequestTerms, RequestWork
from driftline.inference.cuda.driver import DriverError
from driftline.inference.cuda.partitions import current_partition
from driftline.inference.cuda.stand_in import StandInDriver
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.events import Outcome, RemoveStream
from driftline.scheduling.log import encode, replay
from driftline.scheduling.shares import MOST_LAYOUTS
from driftline.scheduling.specs import ModelSpec, StageSpec, StreamSpec, Variant
from tests.support.engines import until

MS = 10**6
S = 10**9
FIRST = ("cuda:0",)


class TwoCards(StandInDriver):
    splits = 0
    can_split = True

    def gpus(self):
        return [replace(super(TwoCards, self).gpus()[0], index=index) for index in (0, 1)]

    def split(self, gpu, sms_each):
        if not self.can_split:
            raise DriverError("too old")
        self.splits += 1
        return super().split(gpu, sms_each)


@dataclass
class Work:
    frame: SimpleNamespace
    ran_in: list = field(default_factory=list)
    stage_ns: dict = field(default_factory=dict)
    cpu_ns: dict = field(default_factory=dict)
    is_typical: bool = False
    """So that the stated costs stand, whatever the test's machine does."""

    def piece(self, stage, first, items):
        return self


class Site:
    def __init__(self):
        self.lines = []
        self.driver = TwoCards()
        self.dispatcher = Dispatcher(1, 0.2, self)
        self.gate = threading.Event()
        self.gate.set()

    def write(self, event, now_ns):
        self.lines.append(encode(event, now_ns))

    def model(self, name, devices=FIRST, cost_ms=10, takes_s=0):
        def run(variant, frames):
            for work, _ in frames:
                work.ran_in.append(current_partition())
            self.gate.wait()
            time.sleep(takes_s)
            return [Outcome({"second": 1})] * len(frames)

        variant = Variant("only", 1.0, CostCurve(item_ns=cost_ms * MS))
        self.dispatcher.set_model(ModelSpec(name, (variant,), 8, devices=devices), run)

    def camera(self, name, pipeline, *models, fps=5):
        self.dispatcher.set_stream(stream(name, *models, fps=fps), pipeline)

    def submit(self, camera, **settings):
        ended = asyncio.get_running_loop().create_future()
        work = Work(SimpleNamespace(arrived_ns=time.monotonic_ns()), **settings)
        self.dispatcher.submit(camera, work, work.frame.arrived_ns + 60 * S, ended.set_result)
        return work, ended

    async def places(self, camera):
        work, ended = self.submit(camera)
        assert await ended
        return [each and each.name for each in work.ran_in]

    async def shares(self, **how):
        await self.dispatcher.gpus.rebalance(**how)
        current = self.dispatcher.gpus.current
        return [current[pool].share for pool in self.dispatcher.gpus.pools()["cuda:0"]]


def stream(name, first, second=None, *, fps=5):
    later = [StageSpec("second", second, "first")] if second else []
    return StreamSpec(name, round(S / fps), 60 * S, (StageSpec("first", first), *later))


@pytest.fixture
async def site():
    site = Site()
    await site.dispatcher.gpus.open(site.driver.gpus(), site.driver)
    site.model("gpu")
    site.model("cpu", ())
    yield site
    site.gate.set()
    site.dispatcher.close()
    assert len(list(replay(site.lines))) == len(site.lines)


@pytest.mark.parametrize(
    ("models", "places", "device"),
    [
        (("gpu", "gpu"), ["cuda:0/yard", "cuda:0/yard"], "cuda:0"),
        (("gpu", "cpu"), ["cuda:0/yard", None], "cuda:0"),
        (("cpu", "gpu"), [None, "cuda:0/yard"], "cpu"),
        (("cpu", "cpu"), [None, None], "cpu"),
    ],
)
async def test_each_stage_runs_where_its_model_is(site, models, places, device):
    site.camera("a", "yard", *models)
    assert (await site.places("a"), site.dispatcher.device_of("a")) == (places, device)


async def test_a_pipelines_cameras_are_spread_over_the_gpus_and_stay(site):
    site.model("both", ("cuda:0", "cuda:1"))
    for name in "abcdb":
        site.camera(name, "yard", "both", "both")
    assert [site.dispatcher.device_of(name) for name in "abcd"] == ["cuda:0", "cuda:1"] * 2
    assert await site.places("b") == ["cuda:1/yard"] * 2


async def test_a_camera_that_moves_to_a_gpu_keeps_its_frames_in_order(site):
    site.camera("a", "yard", "cpu")
    site.gate.clear()
    earlier, _ = site.submit("a")
    await until(lambda: earlier.ran_in)
    site.camera("a", "yard", "gpu")
    later, ended = site.submit("a")
    assert site.dispatcher.scheduler.usage(time.monotonic_ns())["cuda:0/yard"].inference_ns == 0
    site.gate.set()
    assert await ended
    assert (earlier.ran_in, later.ran_in[0].name) == ([None], "cuda:0/yard")


async def test_a_split_by_need_lets_work_in_flight_end_where_it_began(site):
    site.camera("a", "road", "gpu", "gpu", fps=15)
    site.camera("b", "yard", "gpu", "gpu", fps=5)
    site.gate.clear()
    work, ended = site.submit("a")
    await until(lambda: work.ran_in)
    assert await site.shares() == [0.75, 0.25]
    site.gate.set()
    assert await ended
    assert [each.share for each in work.ran_in] == [1.0, 0.75]


async def test_needs_must_last_to_move_shares_and_an_old_layout_is_used_again(site):
    site.camera("a", "road", "gpu", fps=15)
    site.camera("b", "yard", "gpu", fps=5)
    await site.shares()
    site.camera("b", "yard", "gpu", fps=45)
    assert [await site.shares() for _ in range(3)] == [[0.75, 0.25]] * 2 + [[0.25, 0.75]]
    assert (site.driver.splits, await site.places("b")) == (1, ["cuda:0/yard"])


async def test_splits_are_bounded_and_then_new_pipelines_share_through_streams(site):
    for count in range(1, 11):
        site.camera(str(count), str(count), "gpu")
        shares = await site.shares()
        is_split = 1 < count <= 1 + MOST_LAYOUTS
        assert sum(shares) == (1 if is_split else count)
    assert (site.driver.splits, await site.places("10")) == (MOST_LAYOUTS, ["cuda:0/10"])


async def test_a_driver_that_cannot_split_leaves_each_pipeline_a_stream(site):
    site.driver.can_split = False
    site.camera("a", "road", "gpu")
    site.camera("b", "yard", "gpu")
    assert (await site.shares(), await site.places("b")) == ([1.0, 1.0], ["cuda:0/yard"])


async def test_a_pipeline_without_cameras_gives_up_its_share(site):
    site.camera("a", "road", "gpu")
    site.camera("b", "yard", "gpu")
    assert await site.shares() == [0.5, 0.5]
    site.dispatcher.send(RemoveStream("b"))
    assert await site.shares() == [1.0]
    assert "cuda:0/yard" not in site.dispatcher.scheduler.usage(0)


@pytest.mark.parametrize("kind", ["labelling", "training"])
async def test_a_cameras_steps_run_in_its_partition_and_show_as_what_they_are(site, kind):
    def steps():
        yield
        return current_partition().name

    site.camera("a", "yard", "gpu")
    gauge = UsageGauge(site.dispatcher, {}, [], OtherLoad(2, "site", None))
    await site.places("a")
    job = site.dispatcher.in_slack(
        steps(), 1.0, CpuAccount(), stream="a", is_labelling=kind == "labelling"
    )
    assert await job == "cuda:0/yard"
    gauge.tick()
    used = {
        (each.name, work)
        for each in gauge.partitions()
        for work in ("inference", "labelling", "training")
        if getattr(each, work)
    }
    assert used == {("cuda:0/yard", "inference"), ("cuda:0/yard", kind)}


async def test_a_full_partition_takes_no_slack_from_the_others(site):
    site.camera("a", "road", "gpu", fps=100)
    site.camera("b", "yard", "gpu", fps=10)
    slack = [site.dispatcher.slack_cores(name) for name in ("a", "b", None)]
    assert slack == pytest.approx([0.0, 0.9, 1.0])


async def test_a_clients_request_runs_on_the_gpu_that_holds_its_model(site):
    def run(works):
        works[0].result = current_partition().gpu.device

    variant = Variant("only", 1.0, CostCurve(MS))
    site.dispatcher.serve_model(ModelSpec("served", (variant,), devices=("cuda:1",)), run)
    await site.dispatcher.request(work := RequestWork("served", None, scale=None), RequestTerms())
    assert work.result == "cuda:1"


async def test_admission_counts_time_in_which_a_worker_only_waits_for_the_card(site):
    def advice():
        dispatcher = site.dispatcher
        new = dispatcher.gpus.placed(stream("b", "waits", fps=50), "yard", dispatcher.models)
        return advise_gpus(dispatcher, new, dispatcher.models, "b")[0]

    site.model("waits", cost_ms=5, takes_s=0.02)
    site.camera("a", "yard", "waits", fps=50)
    assert advice().fits
    for _ in range(8):
        await site.submit("a", is_typical=True)[1]
    assert advice().message.startswith("The GPU cuda:0 cannot keep b on time.")


def test_the_dispatcher_imports_only_what_a_bare_gpu_machine_has():
    program = (
        "import sys; before = set(sys.modules); import driftline.execution.dispatcher;"
        "new = {n.partition('.')[0] for n in sys.modules.keys() - before if sys.modules[n]};"
        "print(*sorted(n for n in new - sys.stdlib_module_names if n[0] != '_'))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [
        b"driftline",
        b"numpy",
    ]
