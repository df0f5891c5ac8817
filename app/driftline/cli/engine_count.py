"""How many engines a command runs."""

from driftline.domain.errors import ConfigError
from driftline.engine.machine_plan import Resources
from driftline.engine.options import Options


def count_engines(
    asked: int | None, ray: str | None, options: Options, sources: int | None = None
) -> int:
    """1 is the engine in the command's own process. `sources` is for a fixed set of cameras."""
    if ray is not None:
        if asked not in (None, 1):
            raise ConfigError(
                "--engines and --ray do not go together, since Ray runs one engine on each of "
                "its nodes. Leave one of them out, also of the site file and the environment."
            )
        return 1
    # A run without deadlines is to come out the same on any day, and a log replays one scheduler.
    if asked is None and (not options.realtime or options.scheduler_log):
        return 1
    engines = asked or Resources.here().default_engines()[0]
    return min(engines, sources or engines)
