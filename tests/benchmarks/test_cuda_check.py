import re

import numpy as np
import pytest

from driftline.benchmarks.cuda_check.answers import error_of
from driftline.benchmarks.cuda_check.throughput import MOST_CAMERAS, Throughput, most_held
from driftline.benchmarks.cuda_check.verdicts import CheckError, Verdicts, require
from tests.support.bare_machine import link_packages, run_python

COMMAND = ("-m", "driftline.benchmarks.cuda_check")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare-machine")
    link_packages(folder)
    return folder


def test_every_check_passes_on_a_bare_machine_with_the_cpu_standing_in(packages):
    ran = run_python(packages, *COMMAND)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert re.findall(r"^pass +(.+?):", ran.stdout, re.MULTILINE) == [
        "self-test",
        "partitions",
        "re-split",
        "batched detector",
        "batched students",
        "batched trunk",
        "inline training",
        "load",
        "prefetch",
        "eviction",
        "out of memory",
    ]
    figures = re.findall(r"(with\w*) training: .*frames/s on time, \d+ of \d+ missed", ran.stdout)
    assert figures == ["without", "with"]
    assert all(words in ran.stdout for words in ("injected", "CUDA is NOT verified"))


@pytest.mark.parametrize("package", ["pydantic", "onnxruntime", "scipy", "timm", "av"])
def test_the_bare_machine_lacks_the_engines_other_packages(packages, package):
    assert f"No module named '{package}'" in run_python(packages, "-c", f"import {package}").stderr


def test_a_missing_gpu_is_an_error_when_one_is_required(packages):
    ran = run_python(packages, *COMMAND, "--require-gpu")
    assert (ran.returncode, ran.stdout) == (2, "")
    assert "no GPU to verify" in ran.stderr


async def test_a_check_that_fails_or_raises_is_reported_and_the_next_still_runs(capsys):
    async def halves(number):
        return require(4 / number == 2, f"got {4 / number:g}")

    verdicts = Verdicts()
    for number in (1, 0, 2):
        await verdicts.check(f"by {number}", lambda number=number: halves(number))
    assert verdicts.failed == ["by 1", "by 0"]
    assert capsys.readouterr().out.splitlines() == [
        "FAIL    by 1: got 4",
        "FAIL    by 0: division by zero",
        "pass    by 2: got 2",
    ]


ROWS = np.random.default_rng(0).random((20, 5))
EXPECTED = [ROWS, ROWS + 0.01]


def test_rounding_and_the_order_of_objects_are_forgiven():
    answers = [each[::-1] + 0.001 for each in EXPECTED]
    assert error_of("detector", answers, EXPECTED) == pytest.approx(0.001)


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (EXPECTED[1], "suits another's frame"),
        (ROWS - 0.1, "is off by"),
        (ROWS[:10], "is off by"),
        (ROWS[:0], "is off by"),
        (ROWS * np.nan, "is off by"),
    ],
)
def test_a_wrong_answer_fails(answer, fault):
    with pytest.raises(CheckError, match=fault):
        error_of("detector", [answer, EXPECTED[1]], EXPECTED)


@pytest.mark.parametrize(
    ("on_time_up_to", "training_up_to", "expected"),
    [(300, 9999, 300), (9999, 200, 200), (5, 9999, 5), (9999, 9999, MOST_CAMERAS), (0, 9999, 0)],
)
async def test_the_search_finds_the_most_cameras_that_are_on_time_and_leave_time_to_train(
    on_time_up_to, training_up_to, expected
):
    async def trial(cameras):
        on_time = 100 if cameras <= on_time_up_to else 98
        return Throughput(cameras, 100, on_time, 1, 9, 0.2 if cameras <= training_up_to else 0.05)

    best = await most_held(trial, search_s=3600)
    assert 0.95 * expected <= (best.cameras if best else 0) <= expected
