"""`driftline bench clips`."""

from typing import Annotated

import typer

from driftline.cli.benches.reporting import AsJson, Seconds, cache_dir, run_and_show
from driftline.cli.options import DataDir


def clips(
    cameras: Annotated[int, typer.Option(min=1, max=16)] = 4,
    seconds: Seconds = 20,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """What clips add to the CPU time and the memory of a quiet camera, and of a busy one."""
    from driftline.benchmarks.clips import bench_clips

    run_and_show(bench_clips(cache_dir(data_dir), cameras, seconds), as_json)
