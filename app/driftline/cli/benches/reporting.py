"""What the benchmarks' commands share."""

import json
from collections.abc import Coroutine, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Engines = Annotated[
    int | None, typer.Option(min=1, help="The server's engines.", show_default="its own choice")
]
Seconds = Annotated[float, typer.Option(min=1, help="How long to measure for.")]


def cache_dir(data_dir: Path | None) -> Path:
    from driftline.storage.folder import data_folder

    return data_folder(data_dir) / "cache"


def run_and_show(benchmark: Coroutine[Any, Any, dict[str, Any]], as_json: bool) -> None:
    from driftline.cli.signals import run_until_stopped

    async def work() -> None:
        show(await benchmark, as_json)

    if stopped_by := run_until_stopped(work()):
        raise typer.Exit(128 + stopped_by)


def show(figures: Mapping[str, Any], as_json: bool) -> None:
    from driftline.benchmarks.hardware import hardware
    from driftline.cli.figures import print_figures

    figures = {**figures, "hardware": hardware()}
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        print_figures(figures)
