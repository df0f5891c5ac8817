"""`driftline bench capacity`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from driftline.cli.benches.reporting import AsJson, Engines, Seconds, cache_dir, show
from driftline.cli.options import DataDir


class CapacityPart(StrEnum):
    FRAME = "frame"
    SUBSTREAMS = "substreams"
    MIXED = "mixed"
    OVERLOAD = "overload"
    ENGINES = "engines"


def capacity(
    part: Annotated[
        list[CapacityPart] | None,
        typer.Option(help="The default is frame, substreams and mixed.", show_default=False),
    ] = None,
    peer_python: Annotated[
        Path | None,
        typer.Option(help="A Python that has ultralytics and nncf, to export the peer's model."),
    ] = None,
    baseline_python: Annotated[
        list[Path] | None,
        typer.Option(help="A Python that has another release of Driftline, to compare with."),
    ] = None,
    engines: Engines = None,
    cores: Annotated[
        int | None, typer.Option(min=1, help="Use only this many cores.", show_default="all")
    ] = None,
    guess: Annotated[
        int | None,
        typer.Option(min=1, help="The number of cameras at which the search starts."),
    ] = None,
    baseline_guess: Annotated[
        list[int] | None, typer.Option(min=1, help="The same for each --baseline-python in turn.")
    ] = None,
    learned: Annotated[
        Path | None,
        typer.Option(help="A folder that keeps learned models, so that later runs skip learning."),
    ] = None,
    seconds: Seconds = 15,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """The most RTSP cameras on time, and a frame's cost beside bare decoding and YOLO11n."""
    from driftline.benchmarks.capacity.served_site import Contender
    from driftline.benchmarks.capacity.whole import CapacitySetup, bench_capacity

    setup = CapacitySetup(
        parts=part or (CapacityPart.FRAME, CapacityPart.SUBSTREAMS, CapacityPart.MIXED),
        seconds=seconds,
        cache_dir=cache_dir(data_dir),
        peer_python=peer_python,
        ours=Contender(None, engines, cores),
        baselines=baseline_python or (),
        baseline_guesses=baseline_guess or (),
        guess=guess,
        learned_dir=learned,
    )
    show(bench_capacity(setup), as_json)
