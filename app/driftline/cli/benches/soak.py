"""`driftline bench soak`."""

from pathlib import Path
from typing import Annotated

import typer

from driftline.cli.benches.reporting import AsJson, Engines, cache_dir, show


def soak(
    minutes: Annotated[float, typer.Option(min=0.5, max=7 * 24 * 60)] = 30,
    cameras: Annotated[int, typer.Option(min=2, max=200)] = 8,
    quota_mb: Annotated[float, typer.Option(min=1, help="The server's disk quota.")] = 400,
    seed: Annotated[int, typer.Option(help="Of the plan of disturbances.")] = 0,
    engines: Engines = None,
    keep: Annotated[
        Path | None, typer.Option(help="A new folder for the server's log and data.")
    ] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="A data folder whose cache of models and clips to use.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """The server on RTSP cameras that are cut, stalled and restarted. Needs MediaMTX and ffmpeg."""
    from driftline.benchmarks.soak import SoakSetup, bench_soak

    setup = SoakSetup(cameras, 60 * minutes, quota_mb, seed, cache_dir(data_dir), keep, engines)
    show(bench_soak(setup), as_json)
