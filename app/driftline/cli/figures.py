"""Prints a benchmark's figures for a person."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table


def print_figures(figures: Mapping[str, Any], indent: int = 0) -> None:
    """A list of records becomes a table, and a record an indented section."""
    console = Console(markup=False, highlight=False, emoji=False)
    for key, value in figures.items():
        name = key.replace("_", " ")
        if isinstance(value, Mapping):
            console.print(Padding.indent(f"{name}:", indent))
            print_figures(value, indent + 2)
        elif isinstance(value, list) and value and isinstance(value[0], Mapping):
            if any(isinstance(cell, Mapping) for cell in value[0].values()):
                print_figures({f"{key} {n}": row for n, row in enumerate(value, 1)}, indent)
                continue
            table = Table(*(column.replace("_", " ") for column in value[0]), box=None)
            for row in value:
                table.add_row(*map(_text, row.values()))
            console.print(Padding(table, (1, 0, 1, indent), expand=False))
        else:
            console.print(Padding.indent(f"{name}: {_text(value)}", indent))


def _text(value: object) -> str:
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
