"""The address of a camera's main stream, from which its clips are cut."""

from dataclasses import replace

from driftline.domain.errors import SourceError
from driftline.media.credentials import Address, split_address
from driftline.media.sources import parse_source


def check_main_stream(text: str) -> str:
    """Only a live stream shows the same moment as the one that is analysed."""
    if "://" not in text or parse_source(text).address is None:
        raise SourceError(
            "The stream for clips must be a camera's address, such as rtsp://HOST/PATH. "
            "Leave it empty to cut clips from the stream that is analysed."
        )
    return text


def with_login_of(main: str | None, source: str, former_source: str = "") -> str | None:
    """A camera has one login, so its main stream follows that of the analysed one.

    It takes the login if it has none and is at the same port, or if it had the former one and is
    on the same host. So a password never reaches a host that it was not typed for.
    """
    if not main or "://" not in source:
        return main
    own = split_address(main)
    analysed = split_address(source.strip())
    lacks_it = not own.login and (own.scheme, own.place) == (analysed.scheme, analysed.place)
    if lacks_it or (own.host == analysed.host and _had_login_of(own, former_source)):
        return replace(own, login=analysed.login).url if analysed.login else main
    return main


def _had_login_of(main: Address, source: str) -> bool:
    return (
        bool(main.login) and "://" in source and main.login == split_address(source.strip()).login
    )
