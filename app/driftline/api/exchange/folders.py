"""Crops in class folders: `STAGE/CLASS/1.jpg`, or just `CLASS/1.jpg` on the way in."""

import logging
import math
import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import count
from urllib.parse import unquote
from zipfile import ZipFile

from driftline.api.exchange.annotated_image import AnnotatedImage, Annotation, ImageList
from driftline.api.exchange.archive import Archive
from driftline.domain.errors import SourceError
from driftline.media.pictures import Size, decode_jpeg, encode_jpeg
from driftline.media.sources import IMAGE_SUFFIXES

log = logging.getLogger(__name__)

_UNSAFE = re.compile(r'[%/\\:*?"<>|]|^\.|[. ]$')


def write(out: ZipFile, pictures: Iterable[tuple[AnnotatedImage, bytes]]) -> None:
    numbers = count(1)
    for image, jpeg in pictures:
        for found, _, crop in crops(image, jpeg):
            folder = f"{_escape(found.stage or 'other')}/{_escape(found.name)}"
            out.writestr(f"{folder}/{next(numbers):06}.jpg", crop)


def crops(image: AnnotatedImage, jpeg: bytes) -> Iterator[tuple[Annotation, Size, bytes]]:
    try:
        pixels = decode_jpeg(jpeg)
    except SourceError:
        log.warning("The picture %s is damaged, so its labels are left out.", image.path)
        return
    for found in image.annotations:
        x1, y1, x2, y2 = crop_box(found, image)
        if (crop := pixels[y1:y2, x1:x2]).size:
            yield found, (x2 - x1, y2 - y1), encode_jpeg(crop, 95)


def crop_box(found: Annotation, image: AnnotatedImage) -> tuple[int, int, int, int]:
    """In whole pixels, within the picture."""
    width, height = image.size or (0, 0)
    x1, y1, x2, y2 = (max(side, 0) for side in found.box or (0, 0, 0, 0))
    return int(x1), int(y1), min(math.ceil(x2), width), min(math.ceil(y2), height)


def read(archive: Archive) -> ImageList:
    images = []
    for name in archive.names:
        stage, folder, file = f"///{name}".rsplit("/", 3)[1:]
        if folder and posixpath.splitext(file)[1].lower() in IMAGE_SUFFIXES:
            annotation = Annotation(unquote(folder), unquote(stage) or None, None)
            images.append(AnnotatedImage(name, None, (annotation,), complete=False))
    return ImageList(images)


def _escape(name: str) -> str:
    """One folder's name on any system, whatever the user typed."""
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name)
