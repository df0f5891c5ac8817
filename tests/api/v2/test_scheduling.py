"""What `config.pbtxt` says of instances, batches and queues, seen in the workers' own times."""

import itertools
import queue
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import httpx
import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

from driftline.api.v2.budget import Reservation
from driftline.api.v2.turns import Turns
from driftline.inference.backends.onnx_runtime import OnnxRuntimeRunner
from driftline.serving.tensor_model import Batcher
from tests.support.served import metric
from tests.support.waiting import LIMIT_S, eventually

LONG = {"turns": np.array([600])}
SHORT = {"turns": np.array([1])}


@pytest.fixture
def start(connect):
    """Sends a request without waiting for it. They all go over one connection."""
    client = connect("grpc")
    with ThreadPoolExecutor(16) as threads:
        yield lambda *request, **settings: threads.submit(client.ask, *request, **settings)


@pytest.fixture
def held(triton, monkeypatch):
    """Holds every batch at its start, until `held.set()`. `held.members` lists those that began."""
    gate, run = Event(), Batcher._run_together
    gate.members = []

    def run_when_let(self, works):
        gate.members += works
        gate.wait()
        run(self, works)

    monkeypatch.setattr(Batcher, "_run_together", run_when_let)
    yield gate
    gate.set()


@pytest.fixture
def budget(web, monkeypatch):
    """The server's own, with room for a megabyte."""
    found, enter = [], Reservation.__enter__
    monkeypatch.setattr(
        Reservation, "__enter__", lambda self: found.append(self._budget) or enter(self)
    )
    web.post("/v2/models/conv/infer")
    eventually(lambda: found[0].free_bytes == 512 << 20)
    monkeypatch.setattr(found[0], "free_bytes", 1 << 20)
    yield found[0]
    eventually(lambda: found[0].free_bytes == 1 << 20)


def picture(side):
    return {"pixels": np.zeros((1, 3, side, side), np.float32)}


def waiting(triton):
    return len(triton.engine.dispatcher._requests)


def parts(calls, count):
    eventually(lambda: len(calls) == count)
    return sorted((call.parts[0] for call in calls), key=lambda part: part.start_ns)


def test_three_instances_run_three_requests_at_once_on_two_cores(
    triton, start, calls, held, monkeypatch
):
    compute, numbers, all_three = OnnxRuntimeRunner.__call__, itertools.count(), Barrier(3)

    def compute_once_all_have_begun(runner, *inputs):
        """A fast core could otherwise finish one before another's thread had woken."""
        if next(numbers) < 3:
            all_three.wait(LIMIT_S)
        return compute(runner, *inputs)

    answers = [start("three", LONG) for _ in range(4)]
    eventually(lambda: waiting(triton) == 4 and len(held.members) == 3)
    monkeypatch.setattr(OnnxRuntimeRunner, "__call__", compute_once_all_have_begun)
    held.set()
    assert [each.result().as_numpy("total").tolist() for each in answers] == [[256]] * 4
    *three, fourth = parts(calls, 4)
    assert max(part.input_end_ns for part in three) < min(part.output_start_ns for part in three)
    assert fourth.queued_ns < min(part.end_ns for part in three) <= fourth.start_ns


def test_a_batch_forms_at_the_preferred_size_without_waiting_out_the_delay(start, calls):
    answers = [start("fours", {"index": np.array([[number % 3]])}) for number in range(8)]
    values = [each.result().as_numpy("value").item() for each in answers]
    assert values == [10, 20, 30, 10, 20, 30, 10, 20]
    assert sorted(part.leads_items for part in parts(calls, 8)) == [0] * 6 + [4, 4]


def test_a_smaller_batch_sets_out_after_the_queue_delay(client, calls):
    client.ask("delayed", {"index": np.array([[0], [1]])})
    (part,) = parts(calls, 1)
    assert part.leads_items == 2
    assert part.start_ns - part.queued_ns >= 200_000_000


def test_a_request_that_breaks_its_batch_harms_no_other(start):
    wrong_shape = start("fours", {"index": np.array([[0, 1]])})
    good, bad, *rest = (start("fours", {"index": np.array([[n]])}) for n in (0, 99, 1, 2))
    assert [each.result().as_numpy("value").item() for each in (good, *rest)] == [10, 20, 30]
    assert "failed on this request" in bad.exception().message()
    assert "unexpected shape" in wrong_shape.exception().message()


def test_a_full_queue_refuses_at_once_and_priority_goes_first(triton, client, start, calls, held):
    answers = []
    for name, priority in (("running", 0), ("usual", 0), ("pressing", 1)):
        answers.append(start("narrow", SHORT, request_id=name, priority=priority))
        eventually(lambda: waiting(triton) == len(answers))
    with pytest.raises(InferenceServerException, match=r"(503|UNAVAILABLE).*overloaded"):
        client.ask("narrow", SHORT)
    held.set()
    eventually(lambda: len(calls) == 4)
    assert [call.request_id for call in calls if not call.error] == ["running", "pressing", "usual"]


def test_a_request_for_which_no_memory_is_left_still_waits_its_turns(client, budget, monkeypatch):
    sizes, take, large = [], Turns.take, picture(600)
    monkeypatch.setattr(Turns, "take", lambda self, size: sizes.append(size) or take(self, size))
    with pytest.raises(InferenceServerException, match=r"(503|UNAVAILABLE).*overloaded"):
        client.ask("conv", large)
    assert sum(sizes) > large["pixels"].nbytes
    assert client.ask("conv", picture(8))


def test_answers_that_a_stream_holds_back_count_as_memory(connect, budget):
    client, answers = connect("grpc"), queue.Queue()
    client.start_stream(lambda result, error: answers.put(error))
    # This one waits for a batch of four, and the answers to those after it wait with it.
    client.stock.async_stream_infer("fours", client.inputs({"index": np.array([[0]])}))
    client.stock.async_stream_infer("conv", client.inputs(picture(200)))
    eventually(lambda: budget.free_bytes < 0)
    with pytest.raises(InferenceServerException, match="overloaded"):
        client.ask("conv", picture(8))
    client.stock.stop_stream(cancel_requests=True)
    assert "cancel" in answers.get(timeout=LIMIT_S).message().lower()


def test_metrics_count_a_models_requests_and_batches(connect, web):
    def counted():
        names = 'requests_total{model="delayed",outcome="success"', 'items_total{model="delayed"'
        names += 'batches_total{model="delayed"', 'seconds_total{model="delayed",phase="queue"'
        return np.array([metric(web, f"driftline_inference_{name}") for name in names])

    before = counted()
    connect("http").ask("delayed", {"index": np.array([[0], [1]])})
    *counts, queued_s = counted() - before
    assert (counts, queued_s >= 0.2) == ([1, 2, 1], True)


@pytest.mark.parametrize(("model", "timeout_us"), [("impatient", None), ("narrow", 50_000)])
def test_a_request_that_waits_too_long_is_refused(client, start, held, model, timeout_us):
    def start_one():
        """On a slow machine even a request with none ahead of it may time out."""
        answer = start(model, SHORT)
        eventually(lambda: held.members or answer.done())
        return held.members and answer

    running = eventually(start_one)
    with pytest.raises(InferenceServerException, match="timeout expired"):
        client.ask(model, SHORT, timeout=timeout_us)
    held.set()
    assert running.result()


def test_a_client_that_leaves_takes_its_request_out_of_the_queue(triton, web, start, held):
    start("narrow", SHORT)
    eventually(lambda: held.members)
    given = {"name": "turns", "datatype": "INT64", "shape": [1], "data": [1]}
    with pytest.raises(httpx.ReadTimeout):
        web.post(
            "/v2/models/narrow/infer", json={"inputs": [given]}, timeout=httpx.Timeout(60, read=0.3)
        )
    assert "DEADLINE" in start("narrow", SHORT, client_timeout=0.3).exception().status()
    eventually(lambda: waiting(triton) == 1)
    held.set()


def test_requests_that_were_accepted_outlive_a_reload(triton, connect, start, held):
    answers = [start("narrow", SHORT) for _ in range(2)]
    eventually(lambda: waiting(triton) == 2)
    connect("http").unload_model("narrow")
    held.set()
    connect("http").load_model("narrow")
    assert all(each.result() for each in answers)
    assert sum("narrow" in name for name in triton.engine.dispatcher.models) == 1
