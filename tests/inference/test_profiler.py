import time

import numpy as np
import pytest

from driftline.inference.backends.interface import Target
from driftline.inference.profiler import (
    ProbeBatch,
    Timing,
    Trial,
    fastest,
    load_trials,
    outputs_close,
    race,
    save_trials,
    time_batches,
)

TORCH, ONNX, VINO = Target("torch"), Target("onnxruntime"), Target("openvino")
PROBE = ProbeBatch([np.ones(4)], [np.full(4, 2.0)], outputs_close)


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def model(monkeypatch):
    """Makes builders of models that cost exactly what they are told to."""
    clock = Clock()
    monkeypatch.setattr(time, "thread_time", clock)

    def make(cost_s, factor=2.0):
        def run(values):
            clock.now += cost_s
            return [values * factor]

        return lambda: run

    return make


def test_the_fastest_that_agrees_wins(model):
    builders = {VINO: model(0.001, factor=2.1), ONNX: model(0.002), TORCH: model(0.003)}
    trials, runner = race(builders, PROBE)
    assert (fastest(trials), runner) == (ONNX, builders[ONNX]())
    assert "differs" in trials[0].refusal


@pytest.mark.parametrize("answer", [np.full(4, np.nan), np.full(5, 2.0)])
def test_nonsense_never_agrees(answer):
    assert not outputs_close([answer], PROBE.expected, "int8")


def test_a_backend_that_fails_leaves_its_reason_and_the_race_goes_on(model):
    def broken():
        raise RuntimeError("unsupported operator\nand a page of detail")

    trials, _ = race({VINO: broken, ONNX: model(0.002)}, PROBE)
    assert trials[0] == Trial(VINO, None, "unsupported operator")
    assert fastest(trials) == ONNX


def test_a_large_model_stops_at_the_first_backend_that_beats_the_reference(model):
    builders = {VINO: model(0.7), ONNX: model(0.6)}
    beaten, _ = race(builders, PROBE, known=[Trial(TORCH, 1000)])
    unbeaten, runner = race(builders, PROBE, known=[Trial(TORCH, 500)])
    assert [trial.target for trial in beaten] == [TORCH, VINO]
    assert (len(unbeaten), fastest(unbeaten), runner) == (3, TORCH, None)


def test_trials_are_kept_and_a_damaged_record_counts_as_none(tmp_path):
    path, trials = tmp_path / "trials.json", [Trial(VINO, 1.5), Trial(ONNX, None, "no")]
    save_trials(path, trials)
    assert load_trials(path) == trials
    path.write_text('[{"target"')
    assert load_trials(path) == []


def test_a_slow_run_among_the_warm_ups_is_not_the_worst_case():
    clock = [0.0]
    costs_s = iter([0.001, 0.001, 1.0, *[0.001] * 20])

    def run(batch):
        clock[0] += next(costs_s)

    (timing,) = time_batches(run, (1,), warm_ups=3, clock=lambda: clock[0])
    assert round(timing.p99_ms) == 1


def test_timings_leave_out_the_warm_up():
    clock, seen = Clock(), set()

    def run(batch):
        clock.now += batch / 1024 if batch in seen else 1
        seen.add(batch)

    timings = time_batches(run, (1, 4), clock=clock)
    assert timings == [Timing(n, n / 1.024, n / 1.024) for n in (1, 4)]
    assert len(time_batches(run, (1, 2, 4), clock=clock)) == 3
