"""The parts of a Frigate config that are read. Every other key is kept, so that it can be named."""

from collections.abc import Iterator
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from driftline.config.names import MAX_NAME_LENGTH, plain_key, tidy
from driftline.config.schema import ONE_OR_MORE

_MOST_WORDS = 200
"""In a list of labels, as in a camera's `looks_for`."""


def _words(given: Any) -> Any:
    """A list, or one text with commas."""
    items = given.split(",") if isinstance(given, str) else given
    if not isinstance(items, list):
        return given
    return [tidy(item).casefold() if isinstance(item, str) else item for item in items if item]


def _filled(given: Any) -> Any:
    return {tidy(k): v or {} for k, v in given.items()} if isinstance(given, dict) else given


_Words: TypeAlias = Annotated[
    tuple[str, ...], Field(max_length=_MOST_WORDS), BeforeValidator(_words)
]
_Texts: TypeAlias = Annotated[tuple[str, ...], ONE_OR_MORE]
_Side: TypeAlias = Annotated[int, Field(ge=1)]
_BY_NAME = BeforeValidator(_filled)


class Section(BaseModel):
    """A key with no value counts as absent."""

    model_config = ConfigDict(
        extra="allow", frozen=True, allow_inf_nan=False, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {plain_key(key): value for key, value in given.items() if value not in (None, "")}

    def unread(self) -> Iterator[str]:
        """The keys that nothing reads, such as `motion.threshold`. Values may be secret."""
        for key, value in (self.model_extra or {}).items():
            if value:
                yield key[:MAX_NAME_LENGTH]
        for key in type(self).model_fields:
            yield from (f"{key}.{rest}" for rest in _unread_in(getattr(self, key)))


def _unread_in(value: object) -> Iterator[str]:
    if isinstance(value, Section):
        yield from value.unread()
    elif isinstance(value, tuple):
        for each in value:
            yield from _unread_in(each)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from (f"{name[:MAX_NAME_LENGTH]}.{rest}" for rest in _unread_in(each))


class Switch(Section):
    enabled: bool | None = None


class Detect(Switch):
    width: _Side | None = None
    height: _Side | None = None
    fps: float | None = None


class Masked(Section):
    mask: JsonValue = None
    """One polygon, a list of them, or since Frigate 0.18 a mapping from their names."""


class Objects(Masked):
    track: _Words | None = None
    filters: Annotated[dict[str, Masked], _BY_NAME] = {}


class Alerts(Section):
    required_zones: _Texts | None = None


class Review(Section):
    alerts: Alerts = Alerts()


class Inherited(Section):
    """What stands at the top for all cameras, and under a camera for that one."""

    detect: Detect = Detect()
    objects: Objects = Objects()
    motion: Masked = Masked()
    record: Switch = Switch()
    review: Review = Review()


class Input(Section):
    path: str
    roles: _Words = ()


class Ffmpeg(Section):
    inputs: tuple[Input, ...] = ()


class ZoneSection(Switch):
    coordinates: JsonValue = None
    objects: _Words = ()
    loitering_time: float = 0


class Camera(Inherited):
    enabled: bool | None = None
    ffmpeg: Ffmpeg = Ffmpeg()
    zones: Annotated[dict[str, ZoneSection], _BY_NAME] = {}
    width: _Side | None = None
    height: _Side | None = None
    """Before Frigate 0.9, the size stood here and not under `detect`."""


class Rtsp(Section):
    listen: str = ":8554"


class Go2rtc(Section):
    streams: dict[str, Annotated[tuple[str | None, ...], ONE_OR_MORE] | None] = {}
    rtsp: Rtsp = Rtsp()


class Config(Inherited):
    cameras: Annotated[dict[str, Camera], _BY_NAME] = {}
    go2rtc: Go2rtc = Go2rtc()
    environment_vars: dict[str, str | None] = {}
    version: str | None = None
