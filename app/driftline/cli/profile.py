"""`driftline profile`: what each model of a pipeline costs on this machine, or finds."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from driftline.domain.errors import ConfigError

if TYPE_CHECKING:
    from rich.console import Console

    from driftline.inference.survey import Survey

_METHOD = (
    "Wall-clock milliseconds for one batch on one thread, on made-up pictures, after a warm-up. "
    "The fit is the scheduler's worst case for a batch of n, before live timings correct it."
)


def profile(
    pipeline: Annotated[
        str, typer.Option(metavar="NAME_OR_FILE", help="A bundled pipeline, or a YAML file.")
    ] = "traffic",
    data_dir: Annotated[
        Path | None, typer.Option(help="The data folder, whose model cache is used and filled.")
    ] = None,
    compare: Annotated[
        bool, typer.Option(help="Also time the backends that were not chosen.")
    ] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    picture: Annotated[
        Path | None,
        typer.Option(help="Draw the detector's boxes on this picture, and time nothing."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="Where to write that. By default NAME-boxes.jpg, here.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FILE",
            help="Draw all that this detector finds: an ONNX file or a manifest.",
        ),
    ] = None,
) -> None:
    """Time a pipeline's models by backend and batch size, or try its detector on a picture."""
    if picture:
        from driftline.cli.profile_picture import preview

        drawn = preview(picture, output, pipeline, model, _cache_dir(data_dir))
        typer.echo(json.dumps(drawn.to_json(), indent=2) if as_json else drawn.to_text())
    elif output or model:
        raise ConfigError("--model and --output need --picture. Add it, or leave them out.")
    else:
        _time(pipeline, data_dir, compare=compare, as_json=as_json)


def _time(pipeline: str, data_dir: Path | None, *, compare: bool, as_json: bool) -> None:
    from rich.console import Console

    from driftline.config.pipelines import load_pipeline
    from driftline.inference.survey import survey_pipeline

    loaded = load_pipeline(pipeline)
    # Names come from the user's files, so nothing in them may be read as markup.
    console, progress = (
        Console(stderr=stderr, markup=False, emoji=False, highlight=False)
        for stderr in (False, True)
    )
    models = []
    for survey in survey_pipeline(
        loaded,
        _cache_dir(data_dir),
        compare=compare,
        announce=lambda what: progress.print(f"Timing {what}…", style="dim"),
    ):
        models.append(_figures(survey))
        if not as_json:
            _show(console, models[-1])
    if as_json:
        report = {"pipeline": loaded.name, "method": _METHOD, "models": models}
        typer.echo(json.dumps(report, indent=2))
    else:
        console.print(f"* serves. {_METHOD}")


def _cache_dir(data_dir: Path | None) -> Path:
    """Takes no lock, so that it can share the folder with a running server."""
    from driftline.storage.folder import default_data_dir, make_folder

    folder = (data_dir or default_data_dir()).expanduser()
    make_folder(folder)
    return folder / "cache"


def _figures(survey: "Survey") -> dict[str, Any]:
    return {
        "name": survey.name,
        "role": survey.role,
        "input_size": survey.input_size,
        "race": [asdict(trial) | {"target": str(trial.target)} for trial in survey.race],
        "variants": [
            {
                "variant": row.variant,
                "target": str(row.target),
                "chosen": row.chosen,
                "timings": [asdict(timing) for timing in row.timings],
                "fit": {
                    "fixed_ms": row.curve.fixed_ns / 1e6,
                    "item_ms": row.curve.item_ns / 1e6,
                    "exponent": row.curve.exponent,
                    "tail": row.curve.tail,
                },
            }
            for row in survey.rows
        ],
    }


def _show(console: "Console", model: dict[str, Any]) -> None:
    from rich import box
    from rich.table import Table

    width, height = model["input_size"]
    console.print(f"\n{model['name']}: {model['role']}, {width}×{height}", style="bold")
    for trial in model["race"]:
        result = trial["refusal"] or f"{trial['cost_ms']:,.1f} ms on its probe"
        console.print(f"Race: {trial['target']}, {result}")
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for heading in ("Target", "Variant"):
        table.add_column(heading, overflow="fold")
    for timing in model["variants"][0]["timings"]:
        table.add_column(f"n={timing['batch']}\np50", justify="right", overflow="fold")
    table.add_column("Fit, p99", overflow="fold")
    for row in model["variants"]:
        table.add_row(
            row["target"].removesuffix(" on cpu") + " *" * row["chosen"],
            row["variant"],
            *(f"{timing['p50_ms']:,.1f}" for timing in row["timings"]),
            _formula(row["fit"]),
        )
    console.print(table)


def _formula(fit: dict[str, float]) -> str:
    power = "" if fit["exponent"] == 1 else f"^{fit['exponent']:g}"
    return f"{fit['fixed_ms']:,.1f} + {fit['item_ms']:,.2f} n{power}"
