"""The `driftline` command. Each subcommand imports its heavy parts only when it runs."""

import io
import logging
import os
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from driftline import __version__
from driftline.cli.backup import backup, restore
from driftline.cli.bench import bench
from driftline.cli.doctor import doctor
from driftline.cli.perf import perf
from driftline.cli.profile import profile
from driftline.cli.run import run
from driftline.cli.serve import serve
from driftline.cli.simulate import simulate
from driftline.cli.site import check, import_cameras
from driftline.cli.trace import trace
from driftline.concurrency.allocator import use_one_heap
from driftline.domain.errors import UserError

app = typer.Typer(
    help="Video analytics that keeps its deadlines and retrains its models in the slack.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    serve,
    run,
    check,
    import_cameras,
    backup,
    restore,
    doctor,
    profile,
    simulate,
    perf,
    trace,
):
    app.command()(command)
app.add_typer(bench, name="bench")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"driftline {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(message)s", handlers=[_Stderr()])
    level = logging.DEBUG if os.environ.get("DRIFTLINE_DEBUG") else logging.INFO
    logging.getLogger("driftline").setLevel(level)


class _Stderr(logging.Handler):
    """Looks `sys.stderr` up for each line, so that a progress bar can keep its place."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A closed pipe or a full disk must not stop the engine.
            print(self.format(record), file=sys.stderr)


def main() -> NoReturn:
    use_one_heap()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A camera's name may not suit the locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    status: object = 0
    try:
        app()
    except SystemExit as ended:
        status = ended.code
    except KeyboardInterrupt:
        status = 130
    except (UserError, ExceptionGroup) as raised:
        error: BaseException = raised
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if not isinstance(error, UserError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        status = 2
    sys.stdout.flush()
    sys.stderr.flush()
    # All is saved by now. A reader that FFmpeg has blocked, or a model that is still compiling,
    # could hang or crash the interpreter's own shutdown.
    os._exit(status if isinstance(status, int) else 0)
