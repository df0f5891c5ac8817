"""Reads the pictures' headers, to refuse what is too large and to turn the boxes upright."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL.ExifTags import Base

from driftline.api.exchange.allowance import Quota
from driftline.api.exchange.annotated_image import AnnotatedImage
from driftline.api.exchange.archive import Archive, shown
from driftline.domain.boxes import Box
from driftline.domain.errors import ConfigError, SourceError
from driftline.media.pictures import Size, read_header

_MOST_GIGAPIXELS = 20
"""About 10,000 frames of 1080p, which is more than fits in an upload unless they are blank."""
_UPRIGHT = 1
_SIDEWAYS = (5, 6, 7, 8)
_MIRRORED_ACROSS = (2, 3, 6, 7)
_MIRRORED_DOWN = (3, 4, 7, 8)
"""EXIF orientations, by what makes them upright: first swap x and y, then mirror."""
_SAME_SHAPE = 0.02
"""Rounding a scaled picture's size changes its ratio by less."""
_OVERHANG = 1.05
"""Of the picture's size. A box that ends further out was drawn on another shape."""


@dataclass(frozen=True, slots=True)
class _Metadata:
    size: Size
    """As it is stored, before any turn."""
    orientation: int


def placed_upright(archive: Archive, images: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
    """With each box in shares of the upright picture's size, and cut to it."""
    pixels = Quota(_MOST_GIGAPIXELS * 10**9, f"{_MOST_GIGAPIXELS} gigapixels of pictures")
    headers = []
    for image in images:
        headers.append(header := _header(archive, image.path))
        pixels.spend(header.size[0] * header.size[1])
    measured = list(zip(images, headers, strict=True))
    # A half turn does not show in a picture's size, so another picture has to tell.
    tool_ignores_turns = any(_is_given_unturned(image, header) for image, header in measured)
    return [_placed(image, header, tool_ignores_turns) for image, header in measured]


def _header(archive: Archive, name: str) -> _Metadata:
    with archive.open(name) as member:
        archive.check_size(name)
        try:
            picture = read_header(member)
            # Asking a PNG would decode it, and Pillow turns a TIFF's size by itself.
            exif = picture.getexif() if "exif" in picture.info else None
            orientation = exif.get(Base.Orientation) if exif else None
        except SourceError as error:
            raise ConfigError(f"{shown(name)}: {error}") from None
        except Exception:  # Pillow has many errors for a broken EXIF block. OpenCV ignores one.
            orientation = None
    return _Metadata(picture.size, orientation if isinstance(orientation, int) else _UPRIGHT)


def _placed(image: AnnotatedImage, header: _Metadata, tool_ignores_turns: bool) -> AnnotatedImage:
    is_sideways = header.orientation in _SIDEWAYS
    upright = (header.size[1], header.size[0]) if is_sideways else header.size
    shows_its_turn = image.size and is_sideways and not _same_shape(upright, header.size)
    must_turn = _is_given_unturned(image, header) if shows_its_turn else tool_ignores_turns
    width, height = image.size or (header.size if must_turn else upright)
    if not must_turn and _is_crosswise((width, height), upright):
        raise ConfigError(
            f"{shown(image.path)} is {upright[0]}×{upright[1]}, but its labels are for "
            f"{width}×{height}. Turn it the way that it was labelled, or correct its size."
        )
    annotations = []
    for found in image.annotations:
        x1, y1, x2, y2 = found.box or (0, 0, width, height)
        box = (x1 / width, y1 / height, x2 / width, y2 / height)
        if must_turn and is_sideways and max(box[2:]) > _OVERHANG:
            raise ConfigError(
                f"{shown(image.path)} has an EXIF turn, and its boxes do not fit the "
                f"{width}×{height} that is given for it. Swap its width and height."
            )
        box = _turned(box, header.orientation) if must_turn else box
        x1, y1, x2, y2 = (min(max(side, 0), 1) for side in box)
        annotations.append(replace(found, box=found.box and (x1, y1, x2, y2)))
    return replace(image, size=upright, annotations=tuple(annotations))


def _is_given_unturned(image: AnnotatedImage, header: _Metadata) -> bool:
    if image.size is None or header.orientation not in _SIDEWAYS:
        return False
    return _is_crosswise(image.size, (header.size[1], header.size[0]))


def _is_crosswise(given: Size, upright: Size) -> bool:
    return _same_shape((given[1], given[0]), upright) and not _same_shape(given, upright)


def _same_shape(a: Size, b: Size) -> bool:
    return abs(a[0] * b[1] - a[1] * b[0]) <= _SAME_SHAPE * a[1] * b[0]


def _turned(box: Box, orientation: int) -> Box:
    x1, y1, x2, y2 = (box[1], box[0], box[3], box[2]) if orientation in _SIDEWAYS else box
    if orientation in _MIRRORED_ACROSS:
        x1, x2 = 1 - x2, 1 - x1
    if orientation in _MIRRORED_DOWN:
        y1, y2 = 1 - y2, 1 - y1
    return x1, y1, x2, y2
