"""A site's lessons, and the answers that teach them."""

from collections.abc import Collection, Mapping
from dataclasses import asdict

from pydantic import TypeAdapter
from sqlalchemy import Connection, insert, select, update

from driftline.domain.lessons import Lesson
from driftline.storage.database import Database
from driftline.storage.tables import lessons

_LESSON = TypeAdapter(Lesson)


class Lessons:
    """A lesson outlives the cameras that have it on."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def by_name(self) -> dict[str, Lesson]:
        with self._database.read() as connection:
            return read_lessons(connection)

    def save(self, lesson: Lesson, cameras: Collection[str] = ()) -> None:
        """Add or replace the lesson of that name. `cameras` join its sources."""
        with self._database.write() as connection:
            write_lesson(connection, lesson)
            sources = [*read_sources(connection)[lesson.name], *cameras]
            write_sources(connection, {lesson.name: sources})

    def sources(self) -> dict[str, list[str]]:
        """By lesson, every camera that has had it on. Their answers are its examples."""
        with self._database.read() as connection:
            return read_sources(connection)


def read_lessons(connection: Connection) -> dict[str, Lesson]:
    rows = connection.execute(select(lessons).order_by(lessons.c.name))
    return {row.name: _LESSON.validate_python(row._asdict()) for row in rows}


def write_lesson(connection: Connection, lesson: Lesson) -> None:
    values = asdict(lesson) | {"kind": lesson.kind.value}
    change = update(lessons).filter_by(name=lesson.name).values(values)
    if connection.execute(change).rowcount == 0:
        connection.execute(insert(lessons).values(sources=[], **values))


def read_sources(connection: Connection) -> dict[str, list[str]]:
    rows = connection.execute(select(lessons.c.name, lessons.c.sources))
    return {row.name: row.sources for row in rows}


def write_sources(connection: Connection, sources: Mapping[str, Collection[str]]) -> None:
    for name, cameras in sources.items():
        change = update(lessons).filter_by(name=name)
        connection.execute(change.values(sources=list(dict.fromkeys(cameras))))
