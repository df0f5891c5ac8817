"""`driftline perf`: load a served model, with perf_analyzer's flags."""

import signal
import sys
from contextlib import ExitStack, closing
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from driftline.domain.errors import ConfigError

if TYPE_CHECKING:
    from driftline.benchmarks.perf.client import Client, Endpoint


class Protocol(StrEnum):
    HTTP = "http"
    GRPC = "grpc"


class Memory(StrEnum):
    NONE = "none"
    SYSTEM = "system"
    CUDA = "cuda"


class Mode(StrEnum):
    TIME = "time_windows"
    COUNT = "count_windows"


_DEFAULT_URLS = {Protocol.HTTP: "127.0.0.1:8080", Protocol.GRPC: "127.0.0.1:8001"}
_CA_FLAGS = "--ca-file", "--ssl-https-ca-certificates-file", "--ssl-grpc-root-certifications-file"


def perf(
    model: Annotated[str, typer.Option("-m", "--model", help="The model to call.")],
    version: Annotated[
        str, typer.Option("-x", help="Its version. The default is the newest.")
    ] = "",
    url: Annotated[
        str | None,
        typer.Option("-u", "--url", help="The default is 127.0.0.1:8080, or :8001 for gRPC."),
    ] = None,
    token: Annotated[
        str | None, typer.Option(envvar="DRIFTLINE_TOKEN", help="The server's token.")
    ] = None,
    headers: Annotated[list[str] | None, typer.Option("-H", help="A header, NAME:VALUE.")] = None,
    ca_file: Annotated[
        Path | None, typer.Option(*_CA_FLAGS, help="The certificate to trust, for https://.")
    ] = None,
    protocol: Annotated[Protocol, typer.Option("-i", case_sensitive=False)] = Protocol.HTTP,
    streaming: Annotated[bool, typer.Option("--streaming", help="Use gRPC's streams.")] = False,
    batch_size: Annotated[int, typer.Option("-b", min=1, help="The items in a request.")] = 1,
    concurrency_range: Annotated[
        str, typer.Option(metavar="START:END:STEP", help="How many requests to keep in flight.")
    ] = "1",
    latency_threshold: Annotated[
        int, typer.Option("-l", "--latency-threshold", min=0, help="Stop above this many ms.")
    ] = 0,
    percentile: Annotated[
        int | None, typer.Option(min=1, max=99, help="Judge by this latency, not by the mean.")
    ] = None,
    measurement_mode: Mode = Mode.TIME,
    interval_ms: Annotated[
        int,
        typer.Option(
            "-p", "--measurement-interval", min=1, max=10**8, help="A time window, in ms."
        ),
    ] = 5000,
    measurement_request_count: Annotated[
        int, typer.Option(min=1, help="The least requests in a count window.")
    ] = 50,
    stability: Annotated[
        int, typer.Option("-s", "--stability-percentage", min=0, help="How far windows may differ.")
    ] = 10,
    max_trials: Annotated[
        int, typer.Option("-r", "--max-trials", min=3, help="The most windows at one concurrency.")
    ] = 10,
    input_data: Annotated[
        list[str] | None, typer.Option(help="random (the default), zero, a folder or JSON files.")
    ] = None,
    shape: Annotated[
        list[str] | None, typer.Option(metavar="NAME:3,224,224", help="For a size that may vary.")
    ] = None,
    string_length: Annotated[int, typer.Option(min=0, help="Of random strings.")] = 128,
    string_data: Annotated[str | None, typer.Option(help="Send this as every string.")] = None,
    shared_memory: Annotated[Memory, typer.Option(case_sensitive=False)] = Memory.NONE,
    output_shared_memory_size: Annotated[
        int, typer.Option(min=1, max=2**30, help="The bytes for an output whose size may vary.")
    ] = 102_400,
    csv: Annotated[Path | None, typer.Option("-f", help="Write the figures as CSV.")] = None,
    verbose_csv: Annotated[bool, typer.Option("--verbose-csv", help="With more columns.")] = False,
    plot: Annotated[
        Path | None, typer.Option(help="Draw latency against throughput: .png, .svg or .pdf.")
    ] = None,
    verbose: Annotated[bool, typer.Option("-v", help="Show each window.")] = False,
) -> None:
    """Measure a running server's throughput and latency for one model."""
    from driftline.benchmarks.perf import report
    from driftline.benchmarks.perf.client import parse_address
    from driftline.benchmarks.perf.inputs import InputOptions, make_workload
    from driftline.benchmarks.perf.load import Load
    from driftline.benchmarks.perf.measurement import Measurement, Window
    from driftline.benchmarks.perf.plot import check_plot, plot_sweep
    from driftline.benchmarks.perf.shared_memory import shared
    from driftline.benchmarks.perf.sweep import Method, parse_range, sweep
    from driftline.cli.results_file import check_outputs, save

    levels = parse_range(concurrency_range, latency_threshold > 0)
    method = Method(
        window_s=interval_ms / 1e3 if measurement_mode is Mode.TIME else 1,
        least_requests=1 if measurement_mode is Mode.TIME else measurement_request_count,
        stability=stability / 100,
        max_windows=max_trials,
        percentile=percentile,
        latency_limit_ms=latency_threshold or None,
    )
    sources = input_data or ["random"]
    inputs = InputOptions(batch_size, sources, shape or (), string_length, string_data)
    check_outputs([csv, plot], [*sources, ca_file])
    check_plot(plot)
    address = parse_address(url or _DEFAULT_URLS[protocol], token, headers or (), ca_file)
    transport = f"{protocol}{' streams' if streaming else ''} to {address}"
    if shared_memory is not Memory.NONE:
        transport += f", with {shared_memory} shared memory"
    found: list[Measurement] = []
    say = partial(print, sep="\n", flush=True)

    def show_window(number: int, each: Window) -> None:
        if number == 1:
            say("", f"Request concurrency: {levels[len(found)]}")
        if verbose:
            say(report.window_line(number, each, method, batch_size))

    # So that the regions are unregistered, and what was measured is kept.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            client = _client(protocol, address, model, version, streaming)
            described = stack.enter_context(closing(client)).describe()
            workload = make_workload(described, inputs)
            if shared_memory is not Memory.NONE:
                sizes = batch_size, output_shared_memory_size
                workload = stack.enter_context(
                    shared(client, shared_memory, described, workload, *sizes)
                )
            say(*report.settings_lines(method, batch_size, transport))
            load = stack.enter_context(Load(client, workload))
            for each in sweep(client, load, levels, method, batch_size, show_window):
                found.append(each)
                say(*report.measurement_lines(each, protocol))
                if not each.stable:
                    print(report.unstable_message(each, method), file=sys.stderr)
            if len(found) < len(levels):
                say(f"Measured latency went over the set limit of {latency_threshold} msec.")
    finally:
        if found:
            say("", *report.closing_lines(found, percentile))
            save(csv, partial(report.write_csv, found, verbose=verbose_csv))
            title = f"{model}, batch size {batch_size}, {transport}"
            save(plot, partial(plot_sweep, found, title, percentile))
    if not all(each.stable for each in found):
        raise typer.Exit(1)


def _client(
    protocol: Protocol, address: "Endpoint", model: str, version: str, streaming: bool
) -> "Client":
    if protocol is Protocol.HTTP:
        from driftline.benchmarks.perf.http_client import HttpClient

        if streaming:
            raise ConfigError("--streaming is for gRPC. Add -i grpc.")
        return HttpClient(address, model, version)
    try:
        from driftline.benchmarks.perf.grpc_client import GrpcClient
    except (ImportError, RuntimeError):
        raise ConfigError("gRPC needs an extra: pip install 'driftline[triton]'.") from None
    return GrpcClient(address, model, version, streaming)
