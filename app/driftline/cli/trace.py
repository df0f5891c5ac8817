"""`driftline trace`: the summary of a trace file, and its timeline."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from driftline.domain.errors import ConfigError


def trace(
    file: Annotated[Path, typer.Argument(help="What --trace-file wrote, or Triton did.")],
    show_trace: Annotated[
        bool, typer.Option("--show-trace", "-t", help="Also list each trace's timestamps.")
    ] = False,
    slowest: Annotated[
        int | None, typer.Option(min=1, help="List only this many, the slowest first.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", "-m", help="Only this model or pipeline.")
    ] = None,
    camera: Annotated[str | None, typer.Option(help="Only this camera's frames.")] = None,
    perfetto: Annotated[
        Path | None, typer.Option(help="Also write a timeline that ui.perfetto.dev opens.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Show where the traced requests and frames spent their time."""
    from driftline.cli.results_file import check_outputs, save
    from driftline.config.names import quoted, suggestion
    from driftline.outputs.traces.perfetto import to_perfetto
    from driftline.outputs.traces.reader import read_traces
    from driftline.outputs.traces.summary import printable, summarise, summary_lines, trace_lines

    if as_json and (show_trace or slowest):
        raise ConfigError("--json prints the summary alone. Leave out -t and --slowest.")
    check_outputs([perfetto], [file])
    found = read_traces(file)
    if found.cut_at_line:
        print(f"{file} breaks off at line {found.cut_at_line}. Using the rest.", file=sys.stderr)
    roots = found.stages().get(None, [])
    if not roots:
        raise ConfigError(f"{file} holds no trace yet. Send some requests, or add a camera.")
    for what, wanted in (("model", model), ("camera", camera)):
        names = [{"model": root.model, **root.details}.get(what) for root in roots]
        if wanted is not None and wanted not in names:
            known = sorted({printable(str(name)) for name in names if name})
            advice = suggestion(wanted, known) if known else f"Leave out --{what}."
            raise ConfigError(f"{file} has no trace of the {what} {quoted(wanted)}. {advice}")
        roots = [root for root, name in zip(roots, names, strict=True) if wanted in (None, name)]

    save(perfetto, lambda path: path.write_text(json.dumps(to_perfetto(found, roots)), "utf-8"))
    if as_json:
        print(json.dumps(summarise(found, roots), indent=2))
        return
    print(f"File: {file}")
    if show_trace or slowest:
        by_length = sorted(roots, key=lambda root: root.start_ns - root.end_ns)
        print(*trace_lines(found, by_length[:slowest] if slowest else roots), sep="\n")
    print(*summary_lines(summarise(found, roots)), sep="\n")
    if perfetto:
        print(f"\nWrote {perfetto}. Open it at ui.perfetto.dev.")
