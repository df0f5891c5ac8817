"""What a camera added over HTTP may read. The command line is trusted with more."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from driftline.domain.errors import SourceError
from driftline.media.credentials import MASK, mask_secrets, with_credentials
from driftline.media.source_check import check_source
from driftline.media.sources import SourceKind, parse_source


def allowed_source(
    typed: str,
    username: str | None,
    password: str | None,
    stored: str | None,
    media_folders: Sequence[Path],
) -> str:
    """The source to keep. `stored` is the camera's present one, if it has one. Blocks."""
    text = with_credentials(_unmasked(typed.strip(), stored, password), username, password)
    if text == stored:
        return text
    source = parse_source(text)
    if source.kind in (SourceKind.FILE, SourceKind.FOLDER):
        text = _inside(text, media_folders)
    elif source.kind is SourceKind.DEVICE and ".." in text:
        raise SourceError("Name the local camera directly, such as /dev/video0.")
    check_source(text)
    return text


def _unmasked(typed: str, stored: str | None, password: str | None) -> str:
    """An edit form holds the masked address. Put the secret back, but only for the same host."""
    if stored is None or MASK not in typed:
        return typed
    if typed == mask_secrets(stored):
        return stored
    old, new = parse_source(stored).address, parse_source(typed).address
    if new is None or (password and MASK not in new.path):
        return typed
    if old and MASK not in new.path and (old.scheme, old.place) == (new.scheme, new.place):
        login = f"{new.login.partition(':')[0]}:{old.login.partition(':')[2]}"
        return replace(new, login=login).url
    raise SourceError(f"The address has changed, so type its secret again in place of {MASK}.")


def _inside(text: str, media_folders: Sequence[Path]) -> str:
    """A relative path is looked for in each media folder. Links are followed first."""
    for folder in media_folders:
        try:
            root = folder.expanduser().resolve()
            path = (root / text).resolve()
            if path.is_relative_to(root) and path.exists():
                return str(path)
        except (OSError, RuntimeError):
            continue
    # One message whether or not the file exists, so that this cannot map the server's disk.
    raise SourceError(
        "The source is not a camera's address, nor a file inside one of the server's media "
        "folders. Use an rtsp://, rtmp:// or http:// address, or start the server with "
        "--media-dir FOLDER."
    )
