"""`driftline simulate`: a workload's figures under each policy, for people or as JSON."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from driftline.domain.errors import ConfigError

_COUNTS = {"On time": "on_time", "Late": "late", "Dropped": "dropped", "Refused": "refused"}
_MOST_LISTED = 10


def simulate(
    workload: Annotated[Path, typer.Argument(help="A YAML file of models and cameras.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    policy: Annotated[
        list[str] | None,
        typer.Option(
            help="driftline, edf, fixed-batch, triton, clipper or ekya, in place of the "
            "workload's own list. Repeat it for several."
        ),
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="The file is a --scheduler-log: print its actions.")
    ] = False,
) -> None:
    """Run the scheduler and its baselines on a virtual clock."""
    if replay:
        _replay(workload)
        return
    from driftline.simulation.simulate import simulate as run
    from driftline.simulation.workload_file import load_workload

    loaded = load_workload(workload)
    report = run(replace(loaded, policies=_policies(policy)) if policy else loaded)
    if as_json:
        typer.echo(json.dumps(report, indent=2))
    else:
        _show(report)


def _replay(path: Path) -> None:
    from driftline.scheduling.log import replay

    try:
        file = path.open(encoding="utf-8", errors="replace")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check its name.") from None
    with file:
        for number, actions in enumerate(replay(file), 1):
            for action in actions:
                print(number, action)


def _policies(typed: list[str]) -> tuple[str, ...]:
    from driftline.config.names import quoted, suggestion
    from driftline.simulation.simulate import POLICIES

    names = [name.strip().lower() for each in typed for name in each.split(",")]
    for name in names:
        if name not in POLICIES:
            raise ConfigError(f"No policy is named {quoted(name)}. {suggestion(name, POLICIES)}")
    return tuple(dict.fromkeys(names))


def _show(report: Mapping[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    # Names come from the user's file, so nothing in them may be read as markup.
    console = Console(markup=False, emoji=False, highlight=False)
    policies = report["policies"]
    frames = next(iter(policies.values()))["frames"]
    console.print(f"{frames:,} frames in {report['seconds']:g} simulated s, seed {report['seed']}")
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    table.add_column("Policy", overflow="fold")
    for heading in ("Goodput", *_COUNTS, "p50 ms", "p99 ms", "Steps"):
        table.add_column(heading, justify="right", overflow="fold")
    for name, figures in policies.items():
        table.add_row(name, *_cells(figures))
    console.print(table)
    console.print("Goodput is on-time frames weighted by accuracy. Steps are training steps.")
    for name, figures in policies.items():
        for note in _notes(name, figures):
            console.print(note, soft_wrap=True)


def _cells(figures: Mapping[str, Any]) -> list[str]:
    latency = figures["latency_ms"]
    return [
        f"{figures['goodput']:,.1f}",
        *(f"{figures[key]:,}" for key in _COUNTS.values()),
        *(f"{latency[rank]:,.1f}" if latency else "–" for rank in ("p50", "p99")),
        f"{figures['training_steps']:,}",
    ]


def _notes(policy: str, figures: Mapping[str, Any]) -> list[str]:
    if settings := figures.get("settings"):
        knobs = [f"{knob} {value}" for knob, value in settings.items() if knob != "variants"]
        variants = [f"{model} on {variant}" for model, variant in settings["variants"].items()]
        return [f"{policy} does best with {', '.join(variants + knobs)}."]
    refusals = list(figures["refusals"].values())
    if len(refusals) > _MOST_LISTED:
        more = len(refusals) - _MOST_LISTED
        return [*refusals[:_MOST_LISTED], f"And {more:,} more, which --json lists."]
    return refusals
