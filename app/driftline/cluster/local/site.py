"""What `--engines N` does, for N above 1."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from driftline.cluster.head import ClusterSite
from driftline.cluster.job import ClusterJob
from driftline.cluster.local.fleet import LocalFleet
from driftline.cluster.messages import Setup
from driftline.concurrency.siblings import Siblings
from driftline.concurrency.tasks import in_thread
from driftline.engine.machine_plan import Resources, memory_share_mb
from driftline.engine.options import Options
from driftline.inference.cuda.devices import find_gpus
from driftline.storage.store import Store

log = logging.getLogger(__name__)

_HUNG_S = 60.0
"""How long an engine that is running may give no answer. To restart one that is only slow would
add to the load that made it so."""


@asynccontextmanager
async def local_site(engines: int, store: Store, options: Options) -> AsyncIterator[ClusterSite]:
    async with (
        _local(engines, store, options) as (fleet, setup),
        ClusterSite(fleet, store, setup) as head,
    ):
        yield head


@asynccontextmanager
async def local_job(engines: int, store: Store, options: Options) -> AsyncIterator[ClusterJob]:
    async with (
        _local(engines, store, options) as (fleet, setup),
        ClusterJob(fleet, store, setup) as job,
    ):
        yield job


@asynccontextmanager
async def _local(
    engines: int, store: Store, options: Options
) -> AsyncIterator[tuple[LocalFleet, Setup]]:
    resources = await in_thread(Resources.here)
    if engines > resources.cores:
        log.warning(
            "%d engines have to share %d core%s, so more cameras may be admitted than fit. "
            "Lower --engines.",
            engines,
            resources.cores,
            "s" * (resources.cores > 1),
        )
    gpus = await in_thread(find_gpus)
    half_a_card_mb = min((gpu.memory_bytes // 2 // 10**6 for gpu in gpus), default=None)
    gpu_memory_mb = options.gpu_memory_mb or half_a_card_mb
    each = replace(
        options,
        memory_mb=memory_share_mb(options.memory_mb, engines),
        gpu_memory_mb=gpu_memory_mb and max(gpu_memory_mb // engines, 1),
        siblings=Siblings(),
    )
    setup = Setup(each, store.data_dir, store.database_url, _HUNG_S, is_local=True)
    async with LocalFleet(store, resources.shares(engines), len(gpus)) as fleet:
        yield fleet, setup
