"""From the input that Frigate reads to the camera's own address."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from driftline.config.frigate.sections import Config
from driftline.config.names import quoted

_VARIABLE = re.compile(r"\{\{|\}\}|\{(FRIGATE_\w+)\}", re.ASCII)
_READABLE = re.compile(r"(?:rtsp|rtmp|http)s?://|/dev/video\d+$", re.IGNORECASE)
_RESTREAM = re.compile(
    r"rtsp://(?:[^/]*@)?(?P<host>\[[^\]]*\]|[^/:@]+)(?::(?P<port>\d+))?/(?P<name>[^?#]+)",
    re.IGNORECASE,
)
_THIS_MACHINE = re.compile(r"localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\]", re.IGNORECASE)
_OPTIONS = re.compile(r"#(?=[a-z_]+=|hardware\b|async\b)(?![^#]*@)")
"""go2rtc's own settings follow an address, as in `#video=copy`. A password's # precedes an @."""
_PASSWORD = re.compile(r"(\w+://[\w-]+:)(\S+)(?=@)", re.ASCII)
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_MOST_CHARACTERS = 2000
"""In an address, as in the form for one camera."""
RESHAPING = re.compile(r"\b(?:rotate|transpose|crop|v360)=|\b[hv]flip\b")
"""Settings of FFmpeg or go2rtc after which things are elsewhere in the picture."""


class UnreadableInputError(Exception):
    """Its text is the rest of a sentence that begins with the input, and holds no secret."""


@dataclass(frozen=True, slots=True)
class Stream:
    address: str = field(repr=False)
    caveat: str | None = None


class Streams:
    """`missing` gathers the variables that an address needed, and that have no value."""

    def __init__(self, config: Config, variables: Mapping[str, str]) -> None:
        self.missing: dict[str, None] = {}
        own = {name: value for name, value in config.environment_vars.items() if value}
        self._variables = {**variables, **own}
        self._sources = config.go2rtc.streams
        self._port = config.go2rtc.rtsp.listen.rpartition(":")[2]
        # Frigate 0.12 brought both go2rtc and its own encoding of passwords, and 0.14 `version`.
        self._encodes_passwords = bool({"version", "go2rtc"} & config.model_fields_set)

    def resolve(self, path: str) -> Stream:
        """Raises `UnreadableInputError`."""
        restream = _RESTREAM.match(self._filled(path, is_needed=False))
        if restream is None or restream["port"] != self._port:
            return self._direct(self._filled(path))
        name = unquote(restream["name"]).rstrip("/")
        if name in self._sources:
            if address := self._behind(name):
                return Stream(address)
            cause = "go2rtc gets or changes this video in a way that Driftline cannot"
        elif _is_local(restream):
            cause = "this file does not give the camera's own address"
        else:
            return self._direct(self._filled(path))
        return Stream(
            self._direct(self._filled(path)).address,
            f"It still reads the restream {quoted(name)}, because {cause}. That works only while "
            "the restream runs, and 127.0.0.1 must be its machine. Edit the camera to change it.",
        )

    def _behind(self, name: str) -> str | None:
        """Follows go2rtc's streams, which may name each other, to a camera that can be read."""
        followed = set()
        while name in self._sources and name not in followed:
            followed.add(name)
            source = next(filter(_has_video, filter(None, self._sources[name] or ())), "")
            address, *options = _OPTIONS.split(self._filled(source, is_needed=False))
            if any(map(RESHAPING.search, options)):
                return None
            address = address.removeprefix("ffmpeg:")
            restream = _RESTREAM.match(address)
            if restream and restream["port"] == self._port and _is_local(restream):
                name = unquote(restream["name"])
            elif re.match(r"(?:rtsp|rtmp|http)[sx]?://|\{FRIGATE_", address, re.IGNORECASE):
                self._filled(source)
                # go2rtc's name for RTSP over TLS whose certificate is not checked.
                return re.sub("^rtspx:", "rtsps:", address)
            else:
                name = address
        return None

    def _direct(self, address: str) -> Stream:
        if not _READABLE.match(address):
            raise UnreadableInputError(
                "is not an rtsp://, rtmp:// or http:// address. Add it by hand."
            )
        if "://*:*@" in address or "user=*&password=*" in address:
            raise UnreadableInputError(
                "has * for its login, as Frigate's API shows it. Import config.yml itself."
            )
        if not (login := _PASSWORD.match(address)):
            return Stream(address)
        literal = login[1] + quote(login[2], safe="") + address[login.end() :]
        if not _ESCAPE.search(login[2]):
            return Stream(literal)
        if self._encodes_passwords:
            reading = "as it stands, as Frigate does"
        else:
            reading = "as percent-encoded, as Frigate did before 0.12"
        return Stream(
            literal if self._encodes_passwords else address,
            f"Its password holds a %, and is read {reading}. "
            "If the camera refuses it, edit the camera and type the password.",
        )

    def _filled(self, template: str, *, is_needed: bool = True) -> str:
        """A variable with no value is an error if `is_needed`, and else stays as it is."""
        unknown = []

        def value(mark: re.Match[str]) -> str:
            if (name := mark[1]) is None:
                return mark[0][0]
            if name not in self._variables:
                unknown.append(name)
            return self._variables.get(name, mark[0])[: _MOST_CHARACTERS + 1]

        is_short = len(template) <= _MOST_CHARACTERS
        if not is_short or len(text := _VARIABLE.sub(value, template)) > _MOST_CHARACTERS:
            raise UnreadableInputError(f"has over {_MOST_CHARACTERS} characters. Shorten it.")
        if unknown and is_needed:
            self.missing |= dict.fromkeys(unknown)
            raise UnreadableInputError(f"needs a value for {', '.join(dict.fromkeys(unknown))}.")
        return text.strip()


def _is_local(restream: re.Match[str]) -> bool:
    return _THIS_MACHINE.fullmatch(restream["host"]) is not None


def _has_video(source: str) -> bool:
    """A stream may have further sources for its sound."""
    if source.startswith("ffmpeg:") and "#audio=" in source:
        return "#video=" in source
    return not re.search(r"#media=(?![^#]*video)", source)
