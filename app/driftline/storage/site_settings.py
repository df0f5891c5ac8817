"""The site's own settings, a row for each. Every node reads them as it stores an event."""

from collections.abc import Callable
from dataclasses import asdict

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, insert, select

from driftline.domain.site_settings import SiteSettings
from driftline.storage.database import Database
from driftline.storage.tables import site_settings

_SETTINGS = TypeAdapter(SiteSettings)
_ALL = select(site_settings)


class StoredSettings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self) -> SiteSettings:
        with self._database.read() as connection:
            return read_site_settings(connection)

    def change(self, edit: Callable[[SiteSettings], SiteSettings]) -> SiteSettings:
        """In one transaction, so that no change undoes another. Returns them as they now are."""
        with self._database.write() as connection:
            old = read_site_settings(connection)
            new = edit(old)
            for name, value in asdict(new).items():
                if value != getattr(old, name):
                    connection.execute(delete(site_settings).filter_by(name=name))
                    if value is not None:
                        connection.execute(insert(site_settings).values(name=name, value=value))
        return new


def read_site_settings(connection: Connection) -> SiteSettings:
    return _SETTINGS.validate_python({row.name: row.value for row in connection.execute(_ALL)})
