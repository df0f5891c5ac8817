"""The work of `driftline run`: results to files, with a progress bar and a closing summary."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, closing
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from driftline.benchmarks.played_person import PlayedPerson
from driftline.cli.events_file import EventsFile
from driftline.cli.results_file import ResultsFile
from driftline.cli.summary import Summary
from driftline.concurrency.tasks import Tasks
from driftline.config.pipelines import load_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult
from driftline.engine.engine import Engine
from driftline.engine.job import EngineJob, Job
from driftline.engine.options import Options
from driftline.storage.store import Store


async def run_batch(
    store: Store,
    options: Options,
    specs: Sequence[CameraSpec],
    out: Path,
    video_paths: Mapping[str, Path],
    person: PlayedPerson | None,
    ray: str | None = None,
    events_path: Path | None = None,
    engines: int = 1,
) -> None:
    console = Console(stderr=True)
    summary = Summary()
    began_at = time.time()
    async with AsyncExitStack() as stack:
        events = None
        if events_path:
            # First in, so that it is written after the engines have stored their last events.
            events = EventsFile(events_path, store.events, [spec.name for spec in specs])
            stack.callback(events.close)
        job: Job
        disk = None
        if engines > 1:
            from driftline.cluster.local.site import local_job

            job = await stack.enter_async_context(local_job(engines, store, options))
        elif ray is None:
            engine = await stack.enter_async_context(Engine(store, options))
            await engine.model_store.download(load_pipeline(specs[0].pipeline))
            job = await stack.enter_async_context(aclosing(EngineJob(engine)))
            disk = engine.disk
        else:
            from driftline.cluster.joining import job_on

            job = await stack.enter_async_context(job_on(ray, store, options))
        with console.status("Loading models. The first run converts them."):
            await job.prepare(specs)
        # Only now, so that a run which cannot start leaves the last results as they were.
        if events:
            events.begin()
        results = stack.enter_context(closing(ResultsFile(out)))

        def publish(frame: Frame, result: FrameResult) -> None:
            results.write(result)
            summary.count(result)
            if person:
                person.watch(frame, result)

        tasks = Tasks()
        stack.callback(
            lambda: summary.show(
                console, job.progress_reports(), person.answers if person else None
            )
        )
        stack.callback(_report_losses, console, job)
        stack.callback(job.listen(publish))
        stack.push_async_callback(tasks.cancel)
        if person:
            tasks.start(person.play(job, store, began_at, disk))
        await job.begin(video_paths)
        await _follow(job, results, console)


async def _follow(job: Job, results: ResultsFile, console: Console) -> None:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    finished = asyncio.ensure_future(job.finished())
    with Progress(*columns, console=console, auto_refresh=False, transient=True) as progress:
        names = [status.spec.name for status in job.cameras()]
        bars = {name: progress.add_task(name, total=None, note="") for name in names}
        try:
            while not finished.done() and not results.error:
                await asyncio.wait([finished], timeout=0.5)
                for report in job.progress_reports():
                    status = report.status
                    progress.update(
                        bars[status.spec.name],
                        completed=sum(status.frames.values()),
                        total=report.total_frames,
                        note=f"{status.state}. {status.note}",
                    )
                if console.is_terminal:
                    progress.refresh()
        finally:
            finished.cancel()
    if not results.error:
        await finished


def _report_losses(console: Console, job: Job) -> None:
    for report in job.progress_reports():
        name = report.status.spec.name
        if lost := report.status.lost_frames:
            text = f"{name}: {lost} frames were never decoded, being damaged or too far behind."
            console.print(text, markup=False, highlight=False)
        if report.unfilmed:
            text = (
                f"{name}: the video lacks {report.unfilmed} frames, because encoding fell behind."
            )
            console.print(text, markup=False, highlight=False)
