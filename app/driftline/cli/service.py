"""The work of `driftline serve`: its parts, started in order and stopped in reverse."""

import logging
import socket
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from driftline.api import server
from driftline.api.settings import ServerSettings
from driftline.cli.looking_for import looking_for
from driftline.cli.systemd import report_to_systemd
from driftline.concurrency.tasks import in_thread
from driftline.domain.cameras import CameraSpec
from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.serving.repository import Repository
from driftline.storage.retention import RetentionLimits, retaining
from driftline.storage.store import Store

if TYPE_CHECKING:
    from driftline.cluster.head import ClusterSite

log = logging.getLogger(__name__)


async def serve_site(
    listener: socket.socket,
    store: Store,
    specs: Sequence[CameraSpec],
    how: Options,
    settings: ServerSettings,
    limits: RetentionLimits,
    engines: int,
    ray: str | None,
    repository: Path | None,
    resources: Mapping[str, int],
) -> None:
    """With `ray` or several `engines`, this process's engine serves only clients' requests."""
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(retaining(store, limits))
        here = how if ray is None and engines == 1 else replace(how, scheduler_log=None)
        engine = await stack.enter_async_context(Engine(store, here))
        site: Engine | ClusterSite = engine
        if ray is not None:
            from driftline.cluster.joining import head_of

            site = await stack.enter_async_context(head_of(ray, store, how))
        elif engines > 1:
            from driftline.cluster.local.site import local_site

            site = await stack.enter_async_context(local_site(engines, store, how))
        served = Repository(
            engine.dispatcher, engine.model_store, engine.running, repository, resources
        )
        models = await stack.enter_async_context(served)
        await site.enlist(specs)
        link = await stack.enter_async_context(
            server.serve(listener, site, store, settings, models)
        )
        for line in await in_thread(looking_for, [camera.spec for camera in site.cameras()]):
            log.info("%s Choose other objects on the camera's page.", line)
        print(f"Driftline is running. Open {link}", flush=True)
        await report_to_systemd(lambda: engine.dispatcher.is_healthy)
