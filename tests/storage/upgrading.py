"""Takes a released format's fixture into today's store, by each way that a user has."""

from contextlib import closing, contextmanager

from sqlalchemy import create_engine, insert, inspect, select, text

from driftline.storage.backup import back_up
from driftline.storage.database_blobs import put_blob
from driftline.storage.health import Health
from driftline.storage.migrate import upgrade
from driftline.storage.restore import restore
from driftline.storage.store import Store, open_postgres
from driftline.storage.tables import metadata
from tests.support.stored import everything_in


@contextmanager
def upgraded(build, scratch, way, url):
    """The store, and all that it should hold. `way` is `in place` or `restored`."""
    folder = scratch / "old"
    blobs = build(folder)
    number, last_ids, rows = _read(folder)
    if way == "restored":
        assert back_up(folder, None, scratch / "site.tar").missing == {}
        restore(scratch / "site.tar", folder := scratch / "new", url)
        rows = {table: rows[table] for table in rows if table.name not in ("nodes", "leases")}
    elif url:
        _fill_postgres(url, number, last_ids, rows, blobs)
    expected = {table.name: sorted(map(tuple, found), key=repr) for table, found in rows.items()}
    with Store.open(folder, url) as store:
        yield store, expected | {"blobs": blobs}


def without_additions(store, expected):
    """What the store holds in the tables and columns that the fixture had. New columns go last."""
    found = everything_in(store)
    return {
        name: found[name] if name == "blobs" else [row[: len(rows[0])] for row in found[name]]
        for name, rows in expected.items()
    }


def _read(folder):
    """Without opening the site. Parents' tables come first."""
    engine = create_engine(f"sqlite:///{folder}/driftline.db")
    with engine.connect() as connection:
        schema = inspect(connection)
        rows = {}
        for table in metadata.sorted_tables:
            if schema.has_table(table.name) and table.name != "blobs":
                columns = [table.c[each["name"]] for each in schema.get_columns(table.name)]
                rows[table] = connection.execute(select(*columns)).all()
        number = int(connection.scalar(text("SELECT version_num FROM alembic_version")))
        last_ids = dict(connection.execute(text("SELECT name, seq FROM sqlite_sequence")).all())
    engine.dispose()
    return number, last_ids, rows


def _fill_postgres(url, number, last_ids, rows, blobs):
    with closing(open_postgres(url, Health(), claim=True)) as database, database.write() as writer:
        upgrade(writer, number)
        for table, found in rows.items():
            writer.execute(table.delete())  # A migration may have put a first row there.
            writer.execute(insert(table), [row._asdict() for row in found])
            database.resume_ids(writer, table, last_ids.get(table.name, 0))
        for key, data in blobs.items():
            put_blob(writer, key, data)
