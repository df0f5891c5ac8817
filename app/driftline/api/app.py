"""The web application: routes, behind the check of each request."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool

from driftline import __version__
from driftline.alerts.service import Alerts
from driftline.api.access import Access
from driftline.api.context import Context
from driftline.api.problems import EXPECTED, explain
from driftline.api.request_check import RequestCheck
from driftline.api.routes import (
    alerts,
    camera_import,
    cameras,
    clips,
    events,
    labels,
    lessons,
    live,
    logins,
    models,
    monitoring,
    nodes,
    onvif,
    pages,
    removed_cameras,
    results,
    samples,
    storage,
    visits,
)
from driftline.api.settings import ServerSettings
from driftline.api.v2.http import HttpFront
from driftline.api.v2.metrics import ModelMetrics
from driftline.api.v2.service import Service
from driftline.api.video.broadcast import Broadcasts
from driftline.api.video.snapshots import Snapshots
from driftline.domain.site import Site
from driftline.outputs.metrics import Metrics
from driftline.storage.store import Store

ROUTERS = tuple(
    module.router
    for module in (
        pages,
        logins,
        camera_import,
        cameras,
        onvif,
        removed_cameras,
        live,
        results,
        lessons,
        samples,
        labels,
        models,
        monitoring,
        nodes,
        events,
        visits,
        clips,
        alerts,
        storage,
    )
)


def create_app(
    site: Site, store: Store, settings: ServerSettings, v2: Service | None = None
) -> FastAPI:
    """The app must run on the site's event loop. Its start-up sets `state.login_secret`."""
    access = Access(store.tokens)
    metrics = Metrics()
    broadcasts = Broadcasts(site, metrics)
    snapshots = Snapshots(site, metrics)
    sending = Alerts(site, store, settings.destinations)
    context = Context(site, store, settings, access, metrics, broadcasts, snapshots, sending)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.login_secret = await run_in_threadpool(access.prepare, settings.token)
        async with context.alerts:
            yield

    app = FastAPI(
        title="Driftline",
        version=__version__,
        lifespan=lifespan,
        # Both of FastAPI's own API pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.context = context
    if v2:
        metrics.include(ModelMetrics(v2))
        app.add_middleware(HttpFront, service=v2)
    app.add_middleware(RequestCheck, access=access, infer_limit_bytes=settings.v2.max_request_bytes)
    for kind in EXPECTED:
        app.add_exception_handler(kind, explain)
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static", pages.Assets())
    return app
