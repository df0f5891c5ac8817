"""`driftline bench failover`."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from driftline.cli.benches.reporting import AsJson, cache_dir, show


def failover(
    engines: Annotated[int, typer.Option(min=2, max=8)] = 2,
    cameras: Annotated[int, typer.Option(min=1, max=50, help="For each engine.")] = 3,
    rounds: Annotated[int, typer.Option(min=1, help="Each has a kill and a freeze.")] = 1,
    learned: Annotated[
        Path | None, typer.Option(help="A folder that keeps what was learned, for the next run.")
    ] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="A data folder whose cache of models and clips to use.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Kill and freeze engines that serve RTSP cameras. Needs MediaMTX."""
    from driftline.benchmarks.failover import bench_failover

    with ExitStack() as stack:
        learned = learned or Path(stack.enter_context(TemporaryDirectory(prefix="driftline-")))
        figures = bench_failover(engines, engines * cameras, rounds, learned, cache_dir(data_dir))
    show(figures, as_json)
