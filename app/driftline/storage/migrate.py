"""Bring a database to this release's format."""

import logging

from sqlalchemy import Connection, inspect, text

from driftline.domain.bundled import bundled
from driftline.domain.errors import StorageError
from driftline.storage.database import Database

log = logging.getLogger(__name__)

FORMAT_VERSION = 6
"""Also the id of the newest revision in `migrations/versions`."""


def migrate(database: Database) -> int | None:
    """Apply the missing revisions in one transaction, so that a crash leaves the old format.

    Returns the format that it had, or None if it was empty.
    """
    with database.write() as connection:
        found = stored_format(connection, database.name)
        if found is None and inspect(connection).get_table_names():
            raise StorageError(
                f"The database {database.name} holds another program's tables. "
                "Give Driftline an empty one."
            )
        if found != FORMAT_VERSION:
            if found is not None:
                log.info("Upgrading %s. With much history, this takes minutes.", database.name)
            upgrade(connection, FORMAT_VERSION)
        return found


def stored_format(connection: Connection, name: str) -> int | None:
    """None if Driftline has never used it. Raises `StorageError` for a format to come."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    found = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found is not None and found not in map(str, range(1, FORMAT_VERSION + 1)):
        raise StorageError(
            f"The database {name} is in format {found}, from a newer Driftline; this "
            f"release reads up to format {FORMAT_VERSION}. Upgrade Driftline, or choose "
            "another --data-dir or --database-url."
        )
    return None if found is None else int(found)


def upgrade(connection: Connection, to_format: int) -> None:
    # Alembic is slow to import, and most starts have nothing for it to do.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(bundled("migrations")).replace("%", "%%"))
    command.upgrade(config, str(to_format))
