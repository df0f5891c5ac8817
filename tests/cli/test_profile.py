import json

import pytest
import typer
from typer.testing import CliRunner

from driftline.cli.profile import profile
from driftline.domain.errors import UserError
from driftline.inference import survey
from driftline.inference.backends.registry import available_backends
from tests.support.tiny_models import yolo_file

PIPELINE = """
stages:
  detect:
    kind: detect
    model: {source: yolo.onnx, size: 160, instance_group: [{kind: KIND_CPU}]}
    objects: {patch: {classes: [patch], threshold: 0.5}}
  shade:
    kind: classify
    model:
      source: timm/resnet18.a1_in1k
      size: 32
      max_batch_size: 4
      instance_group: [{kind: KIND_CPU}]
    input: detect
    classes: [light, dark]
"""


def run(*options):
    app = typer.Typer()
    app.command()(profile)
    return CliRunner().invoke(app, list(map(str, options)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    yolo_file(folder)
    (folder / "yard.yaml").write_text(PIPELINE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(survey, "_BUDGET_S", 0)
        yield "--pipeline", folder / "yard.yaml", "--data-dir", folder / "data"


@pytest.fixture(scope="module")
def models(options):
    return {model["role"]: model for model in json.loads(run(*options, "--json"))["models"]}


def backends(rows):
    return {row["target"].split()[0] for row in rows}


def test_each_model_is_timed_on_every_backend_that_can_run_it(models):
    assert list(models) == ["teacher", "student", "trunk"]
    for role in ("student", "trunk"):
        assert backends(models[role]["variants"]) == set(available_backends())
    assert backends(models["teacher"]["variants"]) == set(available_backends()) - {"torch"}
    assert backends(trial for trial in models["teacher"]["race"] if trial["refusal"]) == {"torch"}


def test_the_target_that_serves_is_the_winner_of_the_race(models):
    for model in models.values():
        finishers = [trial for trial in model["race"] if trial["refusal"] is None]
        winner = min(finishers, key=lambda trial: trial["cost_ms"])["target"]
        assert {row["target"] for row in model["variants"] if row["chosen"]} == {winner}


def test_each_exit_has_timings_up_to_the_batch_limit_and_a_fit(models):
    rows = [row for row in models["trunk"]["variants"] if row["chosen"]]
    assert [row["variant"] for row in rows] == ["exit 1", "exit 2", "exit 3"]
    assert all([timing["batch"] for timing in row["timings"]] == [1, 4] for row in rows)
    (student,) = (row for row in models["student"]["variants"] if row["chosen"])
    assert student["fit"]["item_ms"] == pytest.approx(student["timings"][0]["p99_ms"])


def test_without_comparing_the_table_has_only_what_serves(options):
    output = run(*options, "--no-compare")
    rows = [line for line in output.splitlines() if " exit " in line or " frame " in line]
    assert len(rows) == 5
    assert all("*" in row and " n" in row for row in rows)
    assert "yolo.onnx: teacher, 160×90" in output


def test_mistakes_are_named(tmp_path):
    with pytest.raises(UserError, match="no pipeline named"):
        run("--pipeline", "trafic", "--data-dir", tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="is a file"):
        run("--data-dir", tmp_path / "file")
