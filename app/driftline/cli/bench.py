"""`driftline bench`: each benchmark gives its figures, its method and the hardware."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from driftline.cli.benches.capacity import capacity
from driftline.cli.benches.clips import clips
from driftline.cli.benches.events import counts, events
from driftline.cli.benches.failover import failover
from driftline.cli.benches.quiet import quiet
from driftline.cli.benches.reporting import AsJson, Seconds, cache_dir, run_and_show, show
from driftline.cli.benches.serving import serving
from driftline.cli.benches.soak import soak
from driftline.cli.options import DataDir

bench = typer.Typer(rich_markup_mode=None, invoke_without_command=True)

Cameras = Annotated[int, typer.Option(min=1, max=200)]
Cycle = Annotated[float, typer.Option(min=30, help="The seconds from one morning to the next.")]


@bench.callback()
def default(context: typer.Context, as_json: AsJson = False) -> None:
    """Measure Driftline on this machine. With no name, runs `cost`."""
    # As with Ctrl-C, a benchmark's servers and streams are then stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if context.invoked_subcommand is None:
        cost(as_json)


@bench.command()
def cost(as_json: AsJson = False) -> None:
    """A settled frame's CPU time beside the teacher's, and one camera's memory."""
    from driftline.benchmarks.cost import bench_cost

    run_and_show(bench_cost(), as_json)


@bench.command()
def site(cameras: Cameras = 8, seconds: Seconds = 120, as_json: AsJson = False) -> None:
    """Sample cameras once warm: frames on time, and what learning costs on a steady scene."""
    from driftline.benchmarks.cost import bench_site

    run_and_show(bench_site(cameras, seconds), as_json)


@bench.command()
def start(as_json: AsJson = False) -> None:
    """How soon a new camera is live, and how soon after a restart."""
    from driftline.benchmarks.start import bench_start

    show(bench_start(), as_json)


@bench.command()
def drift(
    policy: Annotated[
        list[str] | None,
        typer.Option(help="One pass for each. The default is adaptive, periodic and frozen."),
    ] = None,
    neighbours: Annotated[int, typer.Option(min=0, help="Steady sample cameras beside it.")] = 0,
    answers: Annotated[
        list[int] | None,
        typer.Option(min=0, help="A person's actions, from nightfall on. One pass for each."),
    ] = None,
    mistakes: Annotated[float, typer.Option(min=0, max=1, help="The share that are wrong.")] = 0,
    night_only: Annotated[bool, typer.Option("--night-only", help="End at dawn.")] = False,
    plot: Path = Path("drift.png"),
    keep: Annotated[Path | None, typer.Option(help="A folder for each pass's results.")] = None,
    as_json: AsJson = False,
) -> None:
    """Each policy through nightfall, on the footage in DRIFTLINE_FOOTAGE or the sample camera."""
    from driftline.adaptation.policies import make_policy
    from driftline.benchmarks.drift import DriftSetup, bench_drift
    from driftline.benchmarks.perf.plot import check_plot
    from driftline.cli.results_file import check_outputs

    budgets = answers or [0]
    policies = policy or (["adaptive"] if len(budgets) > 1 else ["adaptive", "periodic", "frozen"])
    for name in policies:
        make_policy(name)
    check_outputs([plot, keep and keep / "results.jsonl"], [])
    check_plot(plot)
    setup = DriftSetup(neighbours, budgets, mistakes, "night" if night_only else None, keep)
    run_and_show(bench_drift(policies, setup, plot), as_json)


@bench.command()
def nights(cycle: Cycle = 180, as_json: AsJson = False) -> None:
    """A sample camera's second night beside its first."""
    from driftline.benchmarks.conditions import bench_nights

    run_and_show(bench_nights(cycle), as_json)


@bench.command()
def dusk(cameras: Cameras = 6, cycle: Cycle = 480, as_json: AsJson = False) -> None:
    """Several sample cameras through one gradual dusk."""
    from driftline.benchmarks.conditions import bench_dusk

    run_and_show(bench_dusk(cameras, cycle), as_json)


@bench.command()
def limit(
    fps: Annotated[float, typer.Option(min=1, max=60, help="Each camera's rate.")] = 10,
    seconds: Seconds = 300,
    as_json: AsJson = False,
) -> None:
    """Fill the machine to admission's limit, flood one camera, and then overload it."""
    from driftline.benchmarks.limit import bench_limit

    run_and_show(bench_limit(fps, seconds), as_json)


@bench.command()
def scheduler(
    data_dir: DataDir = None,
    simulated_gpu: Annotated[
        bool, typer.Option("--simulated-gpu", help="Only the GPU whose costs are assumed.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """The scheduler against its baselines, on a virtual clock with this machine's costs."""
    from driftline.benchmarks.scheduler import bench_scheduler, bench_simulated_gpu

    if simulated_gpu:
        show(bench_simulated_gpu(), as_json)
        return
    from driftline.benchmarks.scheduler_costs import profile_costs

    show(bench_scheduler(profile_costs(cache_dir(data_dir))), as_json)


@bench.command()
def dashboard(seconds: Seconds = 30, as_json: AsJson = False) -> None:
    """How quickly the pages answer, and what viewers cost. Needs Playwright and Chromium."""
    from driftline.benchmarks.dashboard import bench_dashboard

    show(bench_dashboard(seconds=seconds), as_json)


@bench.command()
def gpu(data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Verify and time the CUDA path. Needs an NVIDIA GPU."""
    from driftline.benchmarks.gpu import bench_gpu
    from driftline.config.pipelines import load_pipeline

    pipeline = load_pipeline("traffic")
    assert pipeline.detect is not None
    models = pipeline.detect.model, pipeline.classifiers[0].model
    figures = bench_gpu(*models, cache_dir(data_dir))
    show(figures, as_json)
    if not figures["verified"]:
        raise typer.Exit(1)


for command in (capacity, clips, counts, events, failover, quiet, serving, soak):
    bench.command()(command)
