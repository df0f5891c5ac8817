"""`driftline bench serving`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from driftline.cli.benches.reporting import AsJson, cache_dir, show
from driftline.cli.options import DataDir


class ServingPart(StrEnum):
    SMALL = "64"
    LARGE = "224"
    FLOOD = "flood"


def serving(
    part: Annotated[
        list[ServingPart] | None, typer.Option(help="The default is all three.", show_default=False)
    ] = None,
    window_ms: Annotated[
        int, typer.Option(min=1, help="Longer windows give steadier figures.")
    ] = 250,
    cameras: Annotated[int, typer.Option(min=1, max=200, help="Beside the flood.")] = 4,
    seconds: Annotated[float, typer.Option(min=1, help="How long each flood lasts.")] = 15,
    plot: Annotated[Path | None, typer.Option(help="Draw latency against throughput.")] = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """ResNet-18's throughput in each setting, and a flood of requests beside cameras."""
    from driftline.benchmarks.perf.plot import check_plot
    from driftline.benchmarks.serving.whole import ServingSetup, bench_serving
    from driftline.cli.results_file import check_outputs

    check_outputs([plot], [])
    check_plot(plot)
    parts = dict.fromkeys(part or ServingPart)
    sizes = [int(each) for each in parts if each is not ServingPart.FLOOD]
    setup = ServingSetup(
        sizes, window_ms / 1e3, cameras if ServingPart.FLOOD in parts else 0, seconds, plot
    )
    show(bench_serving(setup, cache_dir(data_dir)), as_json)
