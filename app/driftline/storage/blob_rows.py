"""Which blobs the rows name, and which are left over when rows go."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table, delete, select

from driftline.storage.tables import BLOB_KEY, metadata


def blob_columns(table: Table) -> list[Column[Any]]:
    return [column for column in table.c if column.info == BLOB_KEY]


def condition_pictures(state: Mapping[str, Any]) -> set[str]:
    """The keys in a model's document. Only that of a camera's conditions has any."""
    conditions = state.get("conditions", ()) if "active" in state else ()
    return {condition["image"] for condition in conditions if condition["image"]}


def delete_rows(
    connection: Connection, table: Table, *where: ColumnElement[bool]
) -> tuple[int, set[str]]:
    """How many went, and the blobs to delete once that is committed."""
    columns = blob_columns(table)
    removal = delete(table).where(*where)
    if not columns:
        return connection.execute(removal).rowcount, set()
    rows = connection.execute(removal.returning(*columns)).all()
    return len(rows), unnamed(connection, {key for row in rows for key in row if key})


def unnamed(connection: Connection, keys: Collection[str]) -> set[str]:
    """Those of the keys that no column holds."""
    left = set(keys)
    for table in metadata.tables.values():
        for column in blob_columns(table):
            if left:
                left -= set(connection.scalars(select(column).where(column.in_(left))))
    return left
