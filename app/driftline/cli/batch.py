"""The work of `driftline run`: results to files, with a progress bar and a closing summary."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, closing
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from driftline.cli.results_file import ResultsFile
from driftline.cli.summary import Summary
from driftline.config.pipelines import load_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult
from driftline.media.annotated import AnnotatedVideo
from driftline.runtime.engine import Engine
from driftline.runtime.options import Options
from driftline.runtime.person import Person
from driftline.runtime.threads import Tasks
from driftline.storage.store import Store

_OVERTIME_S = 2.0
"""`--duration` ends a camera that gives no frames this long after the others."""


async def run_batch(
    store: Store,
    options: Options,
    specs: Sequence[CameraSpec],
    out: Path,
    video_paths: Mapping[str, Path],
    person: Person | None,
) -> None:
    console, summary, began_at = Console(stderr=True), Summary(), time.time()
    async with AsyncExitStack() as stack:
        engine = await stack.enter_async_context(Engine(store, options))
        await engine.services.library.download(load_pipeline(specs[0].pipeline))
        with console.status("Loading models. The first run converts them."):
            await engine.prepare(specs)
        # Only now, so that a run which cannot start leaves the last results as they were.
        results = stack.enter_context(closing(ResultsFile(out)))
        videos = {
            name: stack.enter_context(closing(AnnotatedVideo(path, wait=not options.realtime)))
            for name, path in video_paths.items()
        }

        def publish(frame: Frame, result: FrameResult) -> None:
            results.write(result)
            summary.count(result)
            if videos:
                videos[result.camera].write(frame, result)
            if person:
                person.watch(frame, result)

        tasks = Tasks()
        stack.callback(lambda: summary.show(console, engine, person.answers if person else None))
        stack.callback(_report_losses, console, engine, videos)
        stack.callback(engine.listen(publish))
        stack.push_async_callback(tasks.cancel)
        if person:
            tasks.start(person.answer_questions(engine, began_at))
        for camera in engine.running.values():
            camera.begin()
        await _follow(engine, results, console)


async def _follow(engine: Engine, results: ResultsFile, console: Console) -> None:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    finished, began_s = asyncio.ensure_future(engine.finished()), time.monotonic()
    duration_s = engine.services.options.duration_s
    with Progress(*columns, console=console, auto_refresh=False, transient=True) as progress:
        bars = {name: progress.add_task(name, total=None, note="") for name in engine.running}
        try:
            while not finished.done() and not results.error:
                await asyncio.wait([finished], timeout=0.5)
                for status in engine.cameras():
                    camera = engine.running[status.spec.name]
                    progress.update(
                        bars[status.spec.name],
                        completed=sum(status.frames.values()),
                        total=camera.reader.total_frames
                        if camera.reader and not duration_s
                        else None,
                        note=f"{status.state}. {status.note}",
                    )
                    if duration_s and time.monotonic() - began_s > duration_s + _OVERTIME_S:
                        camera.end_if_silent()
                if console.is_terminal:
                    progress.refresh()
        finally:
            finished.cancel()
    if not results.error:
        await finished


def _report_losses(console: Console, engine: Engine, videos: Mapping[str, AnnotatedVideo]) -> None:
    for name, camera in engine.running.items():
        if camera.reader and (lost := camera.reader.lost_frames):
            text = f"{name}: {lost} frames were never decoded, being damaged or too far behind."
            console.print(text, markup=False, highlight=False)
        if name in videos and (dropped := videos[name].dropped):
            text = f"{name}: the video lacks {dropped} frames, because encoding fell behind."
            console.print(text, markup=False, highlight=False)
