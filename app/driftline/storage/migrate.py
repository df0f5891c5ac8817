"""Bring a database to this release's format."""

from sqlalchemy import Connection, inspect, text

from driftline.domain.bundled import bundled
from driftline.domain.errors import StorageError
from driftline.storage.database import Database

FORMAT_VERSION = 5
"""Also the id of the newest revision in `migrations/versions`."""


def migrate(database: Database) -> None:
    """Apply the missing revisions in one transaction, so that a crash leaves the old format."""
    with database.write() as connection:
        found = _stored_format(connection)
        if found == str(FORMAT_VERSION):
            return
        if found is not None and found not in map(str, range(1, FORMAT_VERSION)):
            raise StorageError(
                f"The database {database.path} is in format {found}, from a newer Driftline; this "
                f"release reads up to format {FORMAT_VERSION}. Upgrade Driftline, or choose "
                "another folder with --data-dir."
            )
        _upgrade(connection)


def _stored_format(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return found


def _upgrade(connection: Connection) -> None:
    # Alembic is slow to import, and most starts have nothing for it to do.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(bundled("migrations")).replace("%", "%%"))
    command.upgrade(config, str(FORMAT_VERSION))
