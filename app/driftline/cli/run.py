"""`driftline run`: the engine without the web server, until its sources end."""

from pathlib import Path
from typing import Annotated

import typer

from driftline.cli import options
from driftline.domain.cameras import DEFAULT_FPS, DEFAULT_SLO_MS
from driftline.domain.errors import ConfigError


def run(
    sources: Annotated[
        list[str], typer.Argument(help="Files, folders or cameras.", metavar="SOURCE...")
    ],
    out: Annotated[Path, typer.Option(help="Where to write one JSON line for each frame.")],
    realtime: Annotated[
        bool, typer.Option("--realtime", help="Pace files like cameras, and enforce deadlines.")
    ] = False,
    duration: Annotated[
        float | None, typer.Option(help="Stop after this many seconds of video.")
    ] = None,
    video: Annotated[
        Path | None, typer.Option(help="Also write an MP4 with the boxes drawn in.")
    ] = None,
    data_dir: options.DataDir = None,
    pipeline: options.PipelineName = "traffic",
    fps: options.Fps = DEFAULT_FPS,
    slo_ms: options.SloMs = DEFAULT_SLO_MS,
    policy: options.PolicyName = "adaptive",
    regions: options.Regions = None,
    start_labels: options.StartLabels = None,
    approve_first: options.ApproveFirst = False,
    learning_share: options.LearningShare = 0.2,
    memory_mb: options.MemoryMb = 512,
    scheduler_log: options.SchedulerLog = None,
    labels: Annotated[
        Path | None, typer.Option(help="Play a person who answers class questions from this CSV.")
    ] = None,
    label_budget: Annotated[
        int, typer.Option(min=0, help="The most answers that they give.")
    ] = 100,
    label_after: Annotated[float, typer.Option(min=0, help="The second at which they begin.")] = 0,
) -> None:
    """Analyse sources and write the results to a file. What is learned is kept for next time."""
    from driftline.adaptation.policies import make_policy
    from driftline.cli.results_file import check_outputs
    from driftline.cli.start_labels import import_start_labels
    from driftline.config.labels import load_labels
    from driftline.config.pipelines import load_pipeline
    from driftline.runtime.options import Options
    from driftline.runtime.person import Person
    from driftline.storage.folder import default_data_dir
    from driftline.storage.store import Store

    make_policy(policy)
    if duration is not None and not duration > 0:
        raise ConfigError(f"--duration is {duration:g}. Give it a number of seconds above 0.")
    specs = options.CameraOptions(pipeline, fps, slo_ms, regions, approve_first).cameras(sources)
    if not regions and load_pipeline(pipeline).detect is None:
        raise ConfigError("This pipeline classifies fixed regions. Name their file with --regions.")
    videos = {
        spec.name: video if len(specs) == 1 else video.parent / f"{video.stem}-{spec.name}.mp4"
        for spec in specs
        if video
    }
    inputs = *(spec.source for spec in specs), pipeline, regions, start_labels, labels
    check_outputs([out, scheduler_log, *videos.values()], inputs)
    person = None
    if labels:
        classes = [name for stage in load_pipeline(pipeline).classifiers for name in stage.classes]
        person = Person(load_labels(labels, classes), specs[0].name, label_budget, label_after)
    how = Options(
        realtime,
        policy=policy,
        duration_s=duration,
        learning_share=learning_share,
        memory_mb=memory_mb,
        scheduler_log=scheduler_log,
    )

    with Store.open(data_dir or default_data_dir()) as store:
        if start_labels:
            import_start_labels(start_labels, specs, store)
        from driftline.cli.batch import run_batch
        from driftline.cli.signals import run_until_stopped

        if stopped_by := run_until_stopped(run_batch(store, how, specs, out, videos, person)):
            raise typer.Exit(128 + stopped_by)
