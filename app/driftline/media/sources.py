"""What a source string means. Imports no video library, and never touches the network."""

import hashlib
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from urllib.parse import parse_qsl

from driftline.domain.errors import SourceError
from driftline.media.credentials import Address, mask_secrets, split_address
from driftline.media.path_keys import is_key

DEFAULT_CYCLE_S = 360.0
_JPEG_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".pjpeg", ".pjp"}
_OTHER_SUFFIXES = {".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".jp2", ".pgm", ".ppm"}
IMAGE_SUFFIXES = frozenset(_JPEG_SUFFIXES | _OTHER_SUFFIXES)
_SYSTEM_FILES = frozenset({"thumbs.db", "desktop.ini", "@eadir", "__macosx"})
"""Put into folders by Windows, Synology and macOS, and hidden from their users."""
_DIGEST_DIGITS = 6
_SAMPLE = re.compile(r"sample(?::([^?]*))?(?:\?(.*))?")
_DEVICE = re.compile(r"/dev/video\d+|/dev/v4l/.+|camera:(\d+)")
_SAMPLE_VIEWS = ("day", "night", "rain", "empty", "quiet")
_SAMPLE_RANGES = {"seed": (0, 2**32), "fps": (0.01, 120), "duration": (0.01, 10**7)}
_ROAD_RANGES = {**_SAMPLE_RANGES, "cycle": (1, 10**7), "start": (0, 10**7), "depot": (0, 1)}
_QUIET_RANGES = {
    **_SAMPLE_RANGES,
    "first": (0, 10**7),
    "every": (1, 10**7),
    "visitors": (0, 10**7),
    "stop": (0, 600),
    "wind": (0, 2),
}
_WHOLE_OPTIONS = ("seed", "visitors", "depot")


class SourceKind(StrEnum):
    RTSP = "rtsp"
    RTMP = "rtmp"
    HTTP = "http"
    FILE = "file"
    FOLDER = "folder"
    DEVICE = "device"
    SAMPLE = "sample"
    BROWSER = "browser"
    """Pictures that the server pushes, from a browser's webcam."""


@dataclass(frozen=True, slots=True)
class VisitOptions:
    """When people cross the quiet scene. What is None is left to the seed."""

    first_s: float | None = None
    """When the first one reaches the picture's edge."""
    every_s: float | None = None
    """From one's arrival to the next's."""
    count: int | None = None
    """How many come in all. None is no end of them."""
    stop_s: float | None = None
    """How long each stands still on the way."""


@dataclass(frozen=True, slots=True)
class SampleOptions:
    view: str | None = None
    """`day`, `night`, `rain`, `empty` or `quiet`. None goes through the conditions in turn."""
    seed: int = 0
    cycle_s: float = DEFAULT_CYCLE_S
    start_s: float = 0.0
    """How far into the cycle it begins."""
    fps: float | None = None
    """None draws frames at the rate at which they are analysed."""
    duration_s: float | None = None
    visits: VisitOptions = VisitOptions()
    wind: float = 1.0
    """How hard it blows in the quiet scene, where 1 is a breeze."""
    has_depot: bool = False
    """The road has things to teach: a fleet's vehicles, a gate and a balloon."""


@dataclass(frozen=True, slots=True)
class Source:
    kind: SourceKind
    location: str = field(repr=False)
    """An absolute path, a device, or a URL with its password encoded once."""
    address: Address | None = None
    sample: SampleOptions | None = None

    @property
    def finite(self) -> bool:
        if self.sample:
            return self.sample.duration_s is not None
        return self.kind in (SourceKind.FILE, SourceKind.FOLDER)


def parse_source(text: str) -> Source:
    """Classify a source. A path that does not exist counts as a file; see `check_source`."""
    text = text.strip()
    if not text or re.search(r"[\x00-\x1f\ud800-\udc7f]", text):
        raise SourceError(
            "The source is empty or holds a control character. "
            "Give a camera's address, a video file, a folder of images, or `sample`."
        )
    if text == "browser":
        return Source(SourceKind.BROWSER, text)
    if sample := _SAMPLE.fullmatch(text):
        return Source(SourceKind.SAMPLE, text, sample=_sample_options(sample[1], sample[2] or ""))
    if _DEVICE.fullmatch(text):
        return Source(SourceKind.DEVICE, text)
    if scheme := re.match(r"([A-Za-z][A-Za-z0-9+.-]*)://", text):
        family = scheme[1].lower().removesuffix("s")
        if family not in ("rtsp", "rtmp", "http"):
            raise SourceError(
                f"Driftline cannot read {scheme[0]} sources. Use rtsp://, rtsps://, rtmp://, "
                "http:// or https://, or the plain path of a file or folder."
            )
        address = split_address(text)
        return Source(SourceKind(family), address.url, address)
    try:
        path = Path(text).expanduser().absolute()
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()  # From Python 3.14 on, `is_dir` hides every error.
        return Source(SourceKind.FOLDER if path.is_dir() else SourceKind.FILE, str(path))
    except (OSError, RuntimeError):
        raise SourceError(f"{mask_secrets(text)} is not a path that can be read.") from None


def is_finite(text: str) -> bool:
    """Whether the source ends by itself."""
    return parse_source(text).finite


def is_synthetic(text: str) -> bool:
    return _SAMPLE.fullmatch(text.strip()) is not None


def with_seed(text: str, seed: int) -> str:
    """Give a sample source a seed, unless it has one. Any other source comes back unchanged."""
    sample = _SAMPLE.fullmatch(text.strip())
    if sample is None or "seed" in dict(parse_qsl(sample[2] or "")):
        return text
    return f"{sample[0].rstrip('?&')}{'&' if sample[2] else '?'}seed={seed}"


def default_name(text: str) -> str:
    """A camera's name from its source: letters, digits, `.`, `_` and `-`, and never a secret."""
    source = parse_source(text)
    if source.sample:
        name = "sample" if source.sample.view is None else f"sample-{source.sample.view}"
    elif source.address:
        word = _last_word(source.address)
        if is_key(word):  # A short digest keeps a recorder's cameras apart, in any order.
            word = hashlib.sha256(word.encode()).hexdigest()[:_DIGEST_DIGITS]
        name = f"{source.address.host}-{word}"
    elif source.kind is SourceKind.FILE:
        name = Path(source.location).stem
    else:
        name = Path(source.location).name
    return _tidy(name)


def name_with_key(text: str) -> str | None:
    """The name that a data folder of version 0.1 has for a source whose path ends in a key."""
    address = parse_source(text).address
    if address and is_key(word := _last_word(address)):
        return _tidy(f"{address.host}-{word}")
    return None


def _last_word(address: Address) -> str:
    """Some cameras take their password in the path, so only a plain last word is used."""
    word = re.fullmatch(r"[^=]*/([\w-]{1,24})(\.\w+)?/?", address.path.split("?")[0])
    return word[1] if word else ""


def _tidy(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name)[:56].strip("-._") or "camera"


def list_images(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's images, and what else it shows, in natural order: a2.jpg before A10.jpg."""
    images: list[Path] = []
    others: list[Path] = []
    try:
        for path in sorted(folder.iterdir(), key=_natural_order):
            if path.suffix.lower() in IMAGE_SUFFIXES and path.name[0] != "." and path.is_file():
                images.append(path)
            elif path.name[0] != "." and path.name.lower() not in _SYSTEM_FILES:
                others.append(path)
    except OSError as error:
        raise SourceError(f"Cannot read the folder {folder}: {error.strerror}.") from None
    if not images:
        unread = f" that can be read, only the likes of {others[0].name}" if others else ""
        raise SourceError(
            f"The folder {folder} holds no images{unread}. "
            "Name one with JPEG or PNG files directly in it."
        )
    return images, others


def _natural_order(path: Path) -> tuple[str, str]:
    return re.sub(r"\d+", lambda number: number[0].zfill(24), path.name.casefold()), path.name


def _sample_options(view: str | None, query: str) -> SampleOptions:
    if view is not None and view not in _SAMPLE_VIEWS:
        choices = ", ".join(f"sample:{name}" for name in _SAMPLE_VIEWS)
        raise SourceError(f"There is no sample:{view}. Use sample, {choices}.")
    ranges = _QUIET_RANGES if view == "quiet" else _ROAD_RANGES
    values: dict[str, float] = {}
    for name, text in parse_qsl(query, keep_blank_values=True):
        if name not in ranges:
            scene = "The quiet sample camera" if view == "quiet" else "The sample camera"
            hint = " That one is for sample:quiet." if name in _QUIET_RANGES else ""
            raise SourceError(f"{scene} has no option {name!r}. It has {', '.join(ranges)}.{hint}")
        low, high = ranges[name]
        try:
            values[name] = int(text) if name in _WHOLE_OPTIONS else float(text)
        except ValueError:
            values[name] = math.nan
        if not low <= values[name] <= high:
            noun = "whole number" if name in _WHOLE_OPTIONS else "number"
            raise SourceError(f"The sample camera's {name} must be a {noun} from {low} to {high}.")
    count = int(values["visitors"]) if "visitors" in values else None
    return SampleOptions(
        view=view,
        seed=int(values.get("seed", 0)),
        cycle_s=values.get("cycle", DEFAULT_CYCLE_S),
        start_s=values.get("start", 0.0),
        fps=values.get("fps"),
        duration_s=values.get("duration"),
        visits=VisitOptions(values.get("first"), values.get("every"), count, values.get("stop")),
        wind=values.get("wind", 1.0),
        has_depot=bool(values.get("depot")),
    )
