"""The benchmarks of events: how right their counts are, and how quick their queries."""

from pathlib import Path
from typing import Annotated

import typer

from driftline.cli.benches.reporting import AsJson, run_and_show, show


def counts(
    fps: Annotated[float, typer.Option(min=1, max=10, help="Frames analysed a second.")] = 5,
    peer: Annotated[
        Path | None, typer.Option(help="A Python that has the `trackers` package, for ByteTrack.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Line counts and the tracker's IDF1, on the campus clip in DRIFTLINE_FOOTAGE."""
    from driftline.benchmarks.counts import bench_counts

    run_and_show(bench_counts(fps, peer), as_json)


def events(
    count: Annotated[int, typer.Option(min=1000, max=10**7, help="Events to store.")] = 10**6,
    busier: Annotated[
        bool, typer.Option("--busier", help="Grow the rate of events, instead of their history.")
    ] = False,
    database_url: Annotated[
        list[str] | None,
        typer.Option(help="Twice: empty PostgreSQL databases, which are left full."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """The Events page's queries with a million events stored, and with a tenth of them."""
    from driftline.benchmarks.event_queries import bench_events

    show(bench_events(count, busier=busier, database_urls=database_url or ()), as_json)
