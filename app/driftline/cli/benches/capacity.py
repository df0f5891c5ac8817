"""`driftline bench capacity`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from driftline.cli.benches.reporting import AsJson, Seconds, cache_dir, run_and_show
from driftline.cli.options import DataDir


class CapacityPart(StrEnum):
    FRAME = "frame"
    SUBSTREAMS = "substreams"
    MIXED = "mixed"


def capacity(
    part: Annotated[
        list[CapacityPart] | None,
        typer.Option(help="The default is all three.", show_default=False),
    ] = None,
    peer_python: Annotated[
        Path | None,
        typer.Option(help="A Python that has ultralytics and nncf, to export the peer's model."),
    ] = None,
    seconds: Seconds = 15,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """The most RTSP cameras on time, and a frame's cost beside bare decoding and YOLO11n."""
    from driftline.benchmarks.capacity.whole import bench_capacity

    folder = cache_dir(data_dir) / "capacity"
    run_and_show(bench_capacity(part or list(CapacityPart), folder, peer_python, seconds), as_json)
