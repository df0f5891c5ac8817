"""`driftline serve`: the engine with its dashboard."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from driftline.api.settings import DEFAULT_REQUEST_MB, V2Settings
from driftline.cli import options
from driftline.cli.site import Config, cameras_to_serve
from driftline.concurrency.collector import importing_for_good
from driftline.domain.cameras import DEFAULT_FPS, DEFAULT_SLO_MS
from driftline.engine.camera_options import CameraOptions


def serve(
    context: typer.Context,
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="Cameras to add to the stored ones.", metavar="[SOURCE]..."),
    ] = None,
    config: Config = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: int = 8080,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
    keep_days: options.KeepDays = 30,
    quota_gb: options.QuotaGb = None,
    clips: Annotated[
        bool, typer.Option(help="Keep a few seconds of video around each confirmed event.")
    ] = True,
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
    media_dir: Annotated[
        list[Path] | None,
        typer.Option(help="A folder whose files the dashboard may add as cameras."),
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate, for HTTPS.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its key.")] = None,
    trusted_proxy: Annotated[
        list[str] | None,
        typer.Option(help="The address or network of a proxy in front.", metavar="ADDRESS"),
    ] = None,
    public_url: Annotated[
        str | None,
        typer.Option(help="Where a phone opens the dashboard, for alerts' links.", metavar="URL"),
    ] = None,
    time_zone: Annotated[
        str | None, typer.Option(help="For alerts' hours, such as Europe/Paris.", metavar="NAME")
    ] = None,
    no_sample: Annotated[
        bool, typer.Option("--no-sample", help="With no camera at all, start none.")
    ] = False,
    model_repository: Annotated[
        Path | None, typer.Option(help="A folder of models to serve, in Triton's layout.")
    ] = None,
    grpc_port: Annotated[
        int | None, typer.Option(help="Serve the inference protocol over gRPC too.")
    ] = None,
    shared_memory: Annotated[
        bool, typer.Option("--shared-memory", help="Let admins pass tensors in shared memory.")
    ] = False,
    max_request_mb: Annotated[
        int, typer.Option(min=1, max=2047, help="The largest inference request, in MiB.")
    ] = DEFAULT_REQUEST_MB,
    rate_limit_resource: Annotated[
        list[str] | None, typer.Option(help="NAME:COUNT of a resource that instance groups share.")
    ] = None,
) -> None:
    """Run the server and its dashboard. With no camera at all, start the sample camera."""
    from driftline.adaptation.policies import make_policy
    from driftline.api.settings import ServerSettings
    from driftline.cli.engine_count import count_engines
    from driftline.cli.signals import run_until_stopped
    from driftline.cli.site_faults import warn_of_filters
    from driftline.cli.start_labels import import_start_labels
    from driftline.config.pipelines import pipeline_reference
    from driftline.config.repository import model_folders, parse_resources
    from driftline.config.site_settings import proxy_network
    from driftline.config.site_values import check_public_url, check_time_zone
    from driftline.engine.options import Options
    from driftline.media.credentials import mask_secrets
    from driftline.outputs.logs import set_log_format
    from driftline.outputs.traces.settings import trace_settings
    from driftline.storage.retention import RetentionLimits
    from driftline.storage.store import Store

    set_log_format(log_format, mask_secrets)
    make_policy(policy)
    public_url = public_url and check_public_url(public_url)
    time_zone = time_zone and check_time_zone(time_zone)
    limits = RetentionLimits(keep_days, quota_gb)
    chosen = CameraOptions(pipeline, fps, slo_ms, regions, approve_first)
    specs = chosen.cameras(sources or [])
    folders = tuple(folder.absolute() for folder in media_dir or ())
    defaults = pipeline_reference(pipeline), fps, slo_ms
    destinations = config.destinations if config else ()
    resources = parse_resources(rate_limit_resource or ())
    if model_repository:
        model_folders(model_repository)
    v2 = V2Settings(grpc_port, shared_memory, max_request_mb)
    proxies = tuple(map(proxy_network, trusted_proxy or ()))
    settings = ServerSettings(
        host, port, None, tls_cert, tls_key, folders, *defaults, destinations, v2, proxies
    )
    source = context.get_parameter_source("pipeline")
    if source and source.name != "DEFAULT":
        settings = replace(settings, suggested_pipeline=settings.pipeline)
    how = Options(
        serving=True,
        policy=policy,
        learning_share=learning_share,
        memory_mb=memory_mb,
        gpu_memory_mb=gpu_memory_mb,
        clips=clips,
        scheduler_log=scheduler_log,
        trace=trace_settings(trace_file, trace_rate, trace_level),
    )
    engines = count_engines(engines, ray, how)
    # Only now, so that a mistake in a flag is told at once.
    with importing_for_good():
        from driftline.api import server
        from driftline.cli.service import serve_site

    with server.listen(settings) as listener, Store.open(data_dir, database_url) as store:
        specs = cameras_to_serve(config, chosen, specs, store, or_sample=not no_sample)
        if config:
            store.destinations.declare(config.destinations)
        store.site_settings.change(
            lambda old: replace(
                old, public_url=public_url or old.public_url, time_zone=time_zone or old.time_zone
            )
        )
        warn_of_filters(specs, store)
        if start_labels:
            import_start_labels(start_labels, specs, store)
        run_until_stopped(
            serve_site(
                listener,
                store,
                specs,
                how,
                settings,
                limits,
                engines,
                ray,
                model_repository,
                resources,
            )
        )
