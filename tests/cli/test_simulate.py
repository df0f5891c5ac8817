import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from driftline.cli.simulate import simulate
from driftline.domain.errors import UserError
from driftline.simulation.simulate import POLICIES

TOO_MANY = (Path(__file__).parents[2] / "docs" / "workloads" / "too-many.yaml").read_text()


@pytest.fixture
def run(tmp_path):
    app = typer.Typer()
    app.command()(simulate)

    def run(*options, text=TOO_MANY):
        path = tmp_path / "site.yaml"
        path.write_text(text.replace("seconds: 10", "seconds: 1"))
        return CliRunner().invoke(app, [str(path), *options], catch_exceptions=False).stdout

    return run


def row(output, policy):
    return next(line.split() for line in output.splitlines() if line.split()[:1] == [policy])


def test_the_table_and_the_json_give_the_same_figures(run):
    ours = json.loads(run("--json"))["policies"]["driftline"]
    assert (ours["on_time"], ours["refused"]) == (45, 15)
    output = run()
    assert row(output, "driftline")[1:6] == ["45.0", "45", "0", "0", "15"]
    assert ours["refusals"]["yard-10"] in output


def test_policies_on_the_command_line_replace_the_workloads(run):
    report = json.loads(run("--json", "--policy", "Triton, edf", "--policy", "edf"))
    assert list(report["policies"]) == ["triton", "edf"]


def test_a_mistyped_policy_gets_a_suggestion(run):
    with pytest.raises(UserError, match="Did you mean 'triton'"):
        run("--policy", "tritn")


def test_the_help_names_every_policy(run):
    output = run("--help")
    assert all(name in output for name in POLICIES)


def test_names_are_printed_as_written(run):
    text = TOO_MANY.replace("yard", '"[/red] :cat:"').replace("only", '"[bold]x"')
    output = run("--policy", "driftline,edf", text=text)
    assert "cannot keep [/red] :cat:-10 on time" in output
    assert "detector on [bold]x" in output


def test_a_site_that_is_refused_whole_has_no_latency_and_a_short_list(run):
    output = run(text=TOO_MANY.replace("item_ms: 16", "item_ms: 900"))
    assert row(output, "driftline")[5:8] == ["60", "–", "–"]
    assert "And 2 more" in output


def test_a_workload_too_short_for_any_frame_scores_nothing(run):
    text = TOO_MANY.replace("count: 12", "fps: 0.01\n    phase: 0.5")
    text += "    drift: {impact: 0.5, steps: 3, step_ms: 10}\n"
    assert run("--policy", "driftline,ekya", text=text).startswith("0 frames")


def test_importing_the_command_loads_no_simulator():
    code = "import sys, driftline.cli.simulate; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
