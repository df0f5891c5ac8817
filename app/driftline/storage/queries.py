"""Ways to ask that read few rows on both databases."""

from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, Connection, Subquery, column, func, select, text


def inline_rows(rows: Sequence[Sequence[float]], *names: str) -> Subquery:
    """A small table of numbers, to join with. There must be at least one row."""
    listed = ", ".join(f"({', '.join(map(str, row))})" for row in rows)
    # Both databases name the columns of VALUES by their places.
    named = ", ".join(f"column{place} AS {name}" for place, name in enumerate(names, 1))
    query = text(f"SELECT {named} FROM (VALUES {listed}) AS listed")
    return query.columns(*map(column, names)).subquery()


def distinct_values(connection: Connection, first: ColumnElement[str]) -> Iterator[str]:
    """Of an index's first column. It steps from value to value, where DISTINCT reads every row."""
    least = select(func.min(first))
    value = connection.scalar(least)
    while value is not None:
        yield value
        value = connection.scalar(least.where(first > value))
