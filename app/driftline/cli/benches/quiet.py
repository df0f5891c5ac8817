"""`driftline bench quiet`."""

from enum import StrEnum
from typing import Annotated

import typer

from driftline.cli.benches.reporting import AsJson, cache_dir, run_and_show
from driftline.cli.options import DataDir


class QuietPart(StrEnum):
    ADMISSION = "admission"
    THREE = "three"
    ALL = "all"
    EMPTY = "empty"


def quiet(
    part: Annotated[
        list[QuietPart] | None,
        typer.Option(help="The default is every part.", show_default=False),
    ] = None,
    waves: Annotated[
        int, typer.Option(min=1, max=1000, help="Waves of visitors in `three` and `all`.")
    ] = 4,
    empty_seconds: Annotated[
        float, typer.Option(min=1, help="How long `empty` watches for.")
    ] = 3600,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Twelve quiet cameras with visitors on three and on all, and an hour of an empty scene."""
    from driftline.benchmarks.quiet.whole import bench_quiet

    parts = part or list(QuietPart)
    run_and_show(bench_quiet(parts, cache_dir(data_dir), waves, empty_seconds), as_json)
