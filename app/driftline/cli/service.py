"""The work of `driftline serve`: its parts, started in order and stopped in reverse."""

import logging
import socket
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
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
from driftline.serving.camera_models import OwnCameraModels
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
    """With `ray` or several `engines`, this process serves only the dashboard and clients."""
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(retaining(store, limits))
        site: Engine | ClusterSite
        served: AbstractAsyncContextManager[Repository]
        if ray is None and engines == 1:
            site = await stack.enter_async_context(Engine(store, how))
            cameras = OwnCameraModels(site.dispatcher, site.model_store, site.running)
            served = Repository(site.dispatcher, site.model_store, cameras, repository, resources)
        else:
            from driftline.cluster.head_models import head_models
            from driftline.cluster.joining import head_of
            from driftline.cluster.local.site import local_site

            head = local_site(engines, store, how) if ray is None else head_of(ray, store, how)
            site = await stack.enter_async_context(head)
            served = head_models(site, store, how, repository, resources)
        models = await stack.enter_async_context(served)
        await site.enlist(specs)
        link = await stack.enter_async_context(
            server.serve(listener, site, store, settings, models)
        )
        for line in await in_thread(looking_for, [camera.spec for camera in site.cameras()]):
            log.info("%s Choose other objects on the camera's page.", line)
        print(f"Driftline is running. Open {link}", flush=True)
        await report_to_systemd(lambda: models.dispatcher.is_healthy)
