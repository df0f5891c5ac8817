"""How many engines there are, and on which cores."""

from pathlib import Path

import pytest

from driftline.cli.engine_count import count_engines
from driftline.concurrency.limits import ControlGroups
from driftline.domain.errors import ConfigError
from driftline.engine.machine_plan import Resources, Share, memory_share_mb
from driftline.engine.options import Options


def machine(cores, free_gb=16, allowed=None, has_gpu=False):
    return Resources(cores, range(allowed or cores), int(free_gb * 1e9), has_gpu)


@pytest.mark.parametrize(
    ("resources", "engines"),
    [
        (machine(3), 1),
        (machine(4), 2),
        (machine(9), 4),
        (machine(64, free_gb=200), 8),
        (machine(2, allowed=64), 1),
        (machine(8, free_gb=4.1), 2),
        (machine(8, free_gb=1), 1),
        (machine(8, has_gpu=True), 1),
    ],
)
def test_the_default_follows_the_cores_within_the_memory(resources, engines):
    assert resources.default_engines()[0] == engines


def test_engines_keep_to_cores_only_where_those_are_theirs():
    assert machine(5).shares(2) == [Share(3, (0, 1, 2)), Share(2, (3, 4))]
    assert machine(4, allowed=16).shares(2) == [Share(2), Share(2)]
    assert machine(2).shares(3) == [Share(1)] * 3


@pytest.mark.parametrize(
    ("asked", "ray", "options", "sources", "engines"),
    [
        (None, None, Options(), None, 4),
        (None, None, Options(), 3, 3),
        (6, None, Options(), 1, 1),
        (None, None, Options(realtime=False), 5, 1),
        (2, None, Options(realtime=False), 5, 2),
        (None, None, Options(scheduler_log=Path("log")), None, 1),
        (None, "auto", Options(), None, 1),
    ],
)
def test_a_command_takes_no_more_than_suit_it(asked, ray, options, sources, engines, monkeypatch):
    monkeypatch.setattr(Resources, "here", lambda: machine(8))
    assert count_engines(asked, ray, options, sources) == engines


@pytest.mark.parametrize(
    ("memory_mb", "engines", "share_mb"),
    [(768, 2, 384), (768, 8, 150), (200, 4, 150), (100, 2, 100)],
)
def test_an_engine_keeps_enough_memory_to_train(memory_mb, engines, share_mb):
    assert memory_share_mb(memory_mb, engines) == share_mb


def test_ray_and_engines_do_not_go_together():
    with pytest.raises(ConfigError, match="--engines and --ray"):
        count_engines(2, "auto", Options())


@pytest.mark.parametrize(
    ("membership", "files", "cores", "limit"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, None, None),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "4000"}, 2.5, 4000),
        (
            "0::/a.slice/b.service",
            {"a.slice/cpu.max": "200000 100000", "a.slice/b.service/cpu.max": "400000 100000"},
            2,
            None,
        ),
        (
            "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1\n0::/",
            {
                "cpu/cpu.cfs_quota_us": "150000",
                "cpu/cpu.cfs_period_us": "50000",
                "memory/memory.limit_in_bytes": "9000",
            },
            3,
            9000,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None, None),
    ],
)
def test_the_tightest_limit_of_a_control_group_counts(membership, files, cores, limit, tmp_path):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    groups = ControlGroups(tmp_path, tmp_path / "membership")
    assert (groups.cpu_quota(), groups.memory_limit_bytes()) == (cores, limit)
