"""`driftline run`: the engine without the web server, until its sources end."""

from pathlib import Path
from typing import Annotated

import typer

from driftline.cli import options
from driftline.cli.site import Config, cameras_to_run
from driftline.concurrency.collector import importing_for_good
from driftline.domain.cameras import DEFAULT_FPS, DEFAULT_SLO_MS
from driftline.engine.camera_options import CameraOptions, as_known, check_duration


def run(
    out: Annotated[Path, typer.Option(help="Where to write one JSON line for each frame.")],
    sources: Annotated[
        list[str] | None, typer.Argument(help="Files, folders or cameras.", metavar="SOURCE...")
    ] = None,
    config: Config = None,
    realtime: Annotated[
        bool, typer.Option("--realtime", help="Pace files like cameras, and enforce deadlines.")
    ] = False,
    duration: Annotated[
        float | None, typer.Option(help="Stop after this many seconds of video.")
    ] = None,
    video: Annotated[
        Path | None, typer.Option(help="Also write an MP4 with the boxes drawn in.")
    ] = None,
    events: Annotated[
        Path | None, typer.Option(help="Also write one JSON line for each event, at the end.")
    ] = None,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
    engines: options.Engines = None,
    ray: options.Ray = None,
    pipeline: options.PipelineName = "traffic",
    fps: options.Fps = DEFAULT_FPS,
    slo_ms: options.SloMs = DEFAULT_SLO_MS,
    policy: options.PolicyName = "adaptive",
    regions: options.Regions = None,
    start_labels: options.StartLabels = None,
    approve_first: options.ApproveFirst = False,
    learning_share: options.LearningShare = 0.2,
    memory_mb: options.MemoryMb = 768,
    gpu_memory_mb: options.GpuMemoryMb = None,
    scheduler_log: options.SchedulerLog = None,
    log_format: options.LogFormat = "text",
    trace_file: options.TraceFile = None,
    trace_rate: options.TraceRate = None,
    trace_level: options.TraceLevel = None,
    labels: Annotated[
        Path | None, typer.Option(help="Play a person who answers questions from this CSV.")
    ] = None,
    label_budget: Annotated[
        int, typer.Option(min=0, help="The most actions that they take.")
    ] = 100,
    label_after: Annotated[float, typer.Option(min=0, help="The second at which they begin.")] = 0,
    label_mistakes: Annotated[
        float, typer.Option(min=0, max=1, help="The share of their actions that are wrong.")
    ] = 0,
) -> None:
    """Analyse sources and write the results to a file. What is learned is kept for next time."""
    from driftline.adaptation.policies import make_policy
    from driftline.benchmarks.played_person import PlayedPerson, Sitting
    from driftline.cli.engine_count import count_engines
    from driftline.cli.results_file import check_outputs
    from driftline.cli.start_labels import import_start_labels
    from driftline.config.labels import load_labels
    from driftline.config.pipelines import load_pipeline
    from driftline.engine.options import Options
    from driftline.media.credentials import mask_secrets
    from driftline.outputs.logs import set_log_format
    from driftline.outputs.traces.settings import trace_settings
    from driftline.storage.store import Store

    set_log_format(log_format, mask_secrets)
    make_policy(policy)
    check_duration(duration)
    chosen = CameraOptions(pipeline, fps, slo_ms, regions, approve_first)
    specs = cameras_to_run(config, chosen, sources or [])
    video_paths = [
        video if len(specs) == 1 else video.parent / f"{video.stem}-{spec.name}.mp4"
        for spec in specs
        if video
    ]
    inputs = *(spec.source for spec in specs), pipeline, regions, start_labels, labels
    check_outputs([out, events, scheduler_log, trace_file, *video_paths], inputs)
    truth = None
    played = load_pipeline(specs[0].pipeline)
    if labels:
        classes = [name for stage in played.classifiers for name in stage.classes]
        truth = load_labels(labels, [*classes, *(played.detect.labels if played.detect else ())])
    how = Options(
        realtime,
        policy=policy,
        duration_s=duration,
        learning_share=learning_share,
        memory_mb=memory_mb,
        gpu_memory_mb=gpu_memory_mb,
        scheduler_log=scheduler_log,
        trace=trace_settings(trace_file, trace_rate, trace_level),
    )
    engines = count_engines(engines, ray, how, len(specs))

    with Store.open(data_dir, database_url) as store:
        if sources:
            specs = as_known(specs, store)
        videos = {spec.name: path for spec, path in zip(specs, video_paths, strict=False)}
        sitting = Sitting(label_budget, label_after, label_mistakes)
        person = None if truth is None else PlayedPerson(truth, specs[0].name, played, sitting)
        if start_labels:
            import_start_labels(start_labels, specs, store)
        with importing_for_good():
            from driftline.cli.batch import run_batch
            from driftline.cli.signals import run_until_stopped

        batch = run_batch(store, how, specs, out, videos, person, ray, events, engines)
        if stopped_by := run_until_stopped(batch):
            raise typer.Exit(128 + stopped_by)
