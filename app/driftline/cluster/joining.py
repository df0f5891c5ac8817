"""What `--ray ADDRESS` does. Importing this does not import Ray."""

import os
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from driftline.cluster.head import ClusterSite
from driftline.cluster.job import ClusterJob
from driftline.cluster.links import Fleet
from driftline.cluster.messages import Setup
from driftline.concurrency.tasks import in_thread
from driftline.config.names import quoted
from driftline.domain.errors import ConfigError
from driftline.engine.options import Options
from driftline.storage.store import Store

_ADDRESS = re.compile(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):(\d{1,5})", re.ASCII)
_LEASE_S = 10.0


@asynccontextmanager
async def head_of(address: str, store: Store, options: Options) -> AsyncIterator[ClusterSite]:
    setup = _setup(store, options)
    async with ClusterSite(await in_thread(_connect, address), store, setup) as head:
        yield head


@asynccontextmanager
async def job_on(address: str, store: Store, options: Options) -> AsyncIterator[ClusterJob]:
    setup = _setup(store, options)
    async with ClusterJob(await in_thread(_connect, address), store, setup) as job:
        yield job


def _setup(store: Store, options: Options) -> Setup:
    text = os.environ.get("DRIFTLINE_LEASE_S") or str(_LEASE_S)
    if not re.fullmatch(r"\d+(\.\d+)?", text, re.ASCII) or not 5 <= float(text) <= 3600:
        raise ConfigError(f"DRIFTLINE_LEASE_S is {quoted(text)}. Give it from 5 to 3600 seconds.")
    log = options.scheduler_log
    trace = options.trace
    trace = trace and replace(trace, file=trace.file.absolute())
    options = replace(options, scheduler_log=log and log.absolute(), trace=trace)
    return Setup(options, store.data_dir, store.database_url, float(text))


def _connect(address: str) -> Fleet:
    """Not for the main thread, where Ray would replace the handler of SIGTERM."""
    if address != "auto":
        _knock(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_DISABLE_FAILURE_SIGNAL_HANDLER"] = "1"  # It prints a SIGTERM as a crash.
    try:
        from driftline.cluster.ray_fleet import RayFleet
    except ModuleNotFoundError:
        raise ConfigError(
            "--ray needs Ray. Install it with: pip install 'driftline[ray]'"
        ) from None
    return RayFleet(address)


def _knock(address: str) -> None:
    """Ray itself would try a wrong address for minutes."""
    parts = _ADDRESS.fullmatch(address)
    if parts is None or not 0 < int(parts[2]) < 65536:
        raise ConfigError(
            "--ray needs the HOST:PORT that `ray start --head` printed, or `auto`. "
            "Run Driftline on one of the cluster's machines: Ray Client (ray://) will not do."
        )
    try:
        socket.create_connection((parts[1].strip("[]"), int(parts[2])), timeout=10).close()
    except (OSError, UnicodeError):
        raise ConfigError(
            f"Nothing answers at {address}. Start Ray there with `ray start --head`, or correct "
            "--ray."
        ) from None
