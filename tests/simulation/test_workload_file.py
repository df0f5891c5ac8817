import json
from dataclasses import replace
from pathlib import Path

import pytest

from driftline.domain.errors import ConfigError
from driftline.simulation.simulate import POLICIES, simulate
from driftline.simulation.workload_file import load_workload

EXAMPLES = Path(__file__).parents[2] / "docs" / "workloads"


def test_the_dusk_example_runs_under_every_policy_and_repeats_exactly():
    workload = replace(load_workload(EXAMPLES / "dusk.yaml"), duration_ns=500_000_000)
    report = simulate(workload)
    assert tuple(report["policies"]) == POLICIES
    assert len({each["frames"] for each in report["policies"].values()}) == 1
    again = simulate(replace(workload, policies=("driftline",)))
    assert json.loads(json.dumps(again))["policies"]["driftline"] == report["policies"]["driftline"]


def test_refused_cameras_earn_nothing_and_the_admitted_miss_nothing():
    ours = simulate(load_workload(EXAMPLES / "too-many.yaml"))["policies"]["driftline"]
    assert (ours["goodput"], ours["refused"], ours["misses"]) == (9 * 50, 3 * 50, 0)
    assert "nine cameras fit at 5 fps" in ours["refusals"]["yard-10"]


@pytest.mark.parametrize(
    ("written", "typed", "message"),
    [
        ("seconds: 10", "second: 10", "unknown key 'second'"),
        ("seconds: 10", "seconds: 80000", "frames, over the limit"),
        ("seconds: 10", "policies: [tritn]", "no policy is named 'tritn'.*triton"),
        ("fps: 10", "fps: 0", r"cameras\[1\].fps"),
        ("model: trunk", "model: trnk", "no model is named 'trnk'.*trunk"),
        ("model: trunk", "model: trunk, upstream: type", "no earlier stage is named 'type'"),
        ("model: student", "model: student, upstream: type", "Remove its upstream"),
        ("name: gate", "name: road-2", "'road-2' is used twice"),
        ("item_ms: 6", "item_ms: 0", "costs nothing"),
    ],
)
def test_a_mistake_names_its_file_and_cause(tmp_path, written, typed, message):
    path = tmp_path / "site.yaml"
    path.write_text((EXAMPLES / "dusk.yaml").read_text().replace(written, typed))
    with pytest.raises(ConfigError, match=f"site.yaml.*{message}"):
        load_workload(path)


def test_a_name_with_a_combining_accent_is_found_where_it_is_used(tmp_path):
    text = (EXAMPLES / "too-many.yaml").read_text().replace("detector", "de\u0301tecteur")
    (tmp_path / "site.yaml").write_text(text, encoding="utf-8")
    workload = load_workload(tmp_path / "site.yaml")
    assert workload.cameras[0].stream.stages[0].model == workload.models[0].id == "d\xe9tecteur"
