"""`driftline backup` and `driftline restore`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from driftline.cli import options
from driftline.cli.site import Config

if TYPE_CHECKING:
    from driftline.storage.contents import Contents


def backup(
    file: Annotated[
        Path, typer.Argument(help="The file to write, or a folder to write a dated file in.")
    ],
    config: Config = None,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Copy the whole site into one file. The server may keep running."""
    from driftline.storage.backup import back_up
    from driftline.storage.folder import data_folder

    if file.is_dir():
        file /= time.strftime("driftline-%Y-%m-%d-%H%M%S.tar")
    contents = back_up(data_folder(data_dir), database_url, file)
    print(f"Wrote {file}: {_describe(contents)}, in {file.stat().st_size / 1e6:,.1f} MB.")
    print("It holds the cameras' and destinations' passwords, so keep it private.")
    _name_missing(contents)


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `driftline backup` wrote.")],
    check: Annotated[
        bool, typer.Option("--check", help="Only verify the file, and name what it lacks.")
    ] = False,
    config: Config = None,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Rebuild a site from a backup, in a new data folder or an empty PostgreSQL database."""
    from driftline.storage import restore
    from driftline.storage.folder import data_folder

    folder = data_folder(data_dir)
    contents = restore.verify(file) if check else restore.restore(file, folder, database_url)
    made = time.strftime("%Y-%m-%d %H:%M", time.localtime(contents.made_at))
    if check:
        verdict = "can be restored, but lacks files" if contents.missing else "is whole"
        print(f"{file} {verdict}: {_describe(contents)}, from {made}.")
    else:
        place = "PostgreSQL" if database_url else folder
        print(f"Restored {_describe(contents)}, from {made}, into {place}.")
    _name_missing(contents)
    if check and contents.missing:
        raise typer.Exit(1)


def _name_missing(contents: "Contents") -> None:
    if contents.missing:
        print(f"Files that were missing from the site, or empty: {len(contents.missing):,}.")
        for key, use in sorted(contents.missing.items()):
            print(f"  blobs/{key}: {use}")
        print("Everything else can be restored. An earlier backup may still hold these files.")


def _describe(contents: "Contents") -> str:
    return f"{contents.rows:,} rows and {contents.blobs:,} files"
