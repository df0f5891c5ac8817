"""Checks a source before a camera is given it."""

from pathlib import Path

from driftline.media.sources import Source, SourceKind, list_images, parse_source


def check_source(text: str) -> Source:
    """Parse a source, and raise `SourceError` for all that can be known without the network."""
    source = parse_source(text)
    if source.kind is SourceKind.FOLDER:
        list_images(Path(source.location))
    elif source.kind is SourceKind.FILE:
        from driftline.media.video import check_video  # Only a file needs the decoder loaded.

        check_video(source)
    return source
