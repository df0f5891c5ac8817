"""The options that `serve` and `run` share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from driftline.config.site_settings import MAX_ENGINES

DataDir = Annotated[
    Path | None,
    typer.Option(help="Where the database and learned models are kept.", show_default=False),
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        envvar="DRIFTLINE_DATABASE_URL",
        help="A PostgreSQL URL, in place of the data folder's SQLite file.",
        show_default=False,
    ),
]
Engines = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=MAX_ENGINES,
        metavar="N",
        envvar="DRIFTLINE_ENGINES",
        help="Engine processes to share the cameras between.",
        show_default="one for every two cores, from four cores up",
    ),
]
Ray = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Spread the cameras over this Ray cluster."),
]
PipelineName = Annotated[
    str,
    typer.Option(
        "--pipeline", help="traffic, people, surveillance, general, parking, or a YAML file."
    ),
]
Fps = Annotated[float, typer.Option(help="Frames analysed a second, for each camera.")]
SloMs = Annotated[float, typer.Option(help="The latest that a frame's result may be.")]
PolicyName = Annotated[
    str, typer.Option("--policy", help="adaptive, or the baselines frozen and periodic.")
]
Regions = Annotated[
    Path | None, typer.Option(help="A CSV, YAML or JSON file of the cameras' fixed regions.")
]
StartLabels = Annotated[
    Path | None, typer.Option(help="A CSV file of labelled boxes for classifiers to start from.")
]
ApproveFirst = Annotated[
    bool, typer.Option("--approve-first", help="A better model waits for a person's approval.")
]
LearningShare = Annotated[
    float, typer.Option(min=0, max=0.9, help="The part of the machine that is kept for learning.")
]
MemoryMb = Annotated[
    int, typer.Option(min=100, help="The RAM for students and the frames that they learn from.")
]
GpuMemoryMb = Annotated[
    int | None,
    typer.Option(min=10, help="Each GPU's memory for weights.", show_default="half of the card"),
]
SchedulerLog = Annotated[
    Path | None, typer.Option(help="Record the scheduler's inputs, for simulate --replay.")
]
KeepDays = Annotated[
    float, typer.Option(help="How long events and charts are kept. 0 is for ever.")
]
QuotaGb = Annotated[
    float | None, typer.Option(help="The most that is stored. The oldest records make way.")
]
LogFormat = Annotated[
    Literal["text", "json"], typer.Option(help="json writes each log line as one object.")
]
TraceFile = Annotated[
    Path | None, typer.Option(help="Write sampled traces here, for driftline trace.")
]
TraceRate = Annotated[
    int | None, typer.Option(help="Trace one request or frame in this many.  [default: 100]")
]
TraceLevel = Annotated[
    list[str] | None, typer.Option(help="TIMESTAMPS (the default), TENSORS or OFF.")
]
