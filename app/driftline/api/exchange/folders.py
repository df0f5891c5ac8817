"""Crops in class folders: `STAGE/CLASS/1.jpg`, or just `CLASS/1.jpg` on the way in."""

import math
import re
from collections.abc import Sequence
from itertools import count
from pathlib import PurePosixPath
from urllib.parse import unquote
from zipfile import ZipFile

from driftline.api.exchange.annotated_image import AnnotatedImage, Annotation
from driftline.api.exchange.archive import Archive
from driftline.media.pictures import decode_jpeg, encode_jpeg
from driftline.media.sources import IMAGE_SUFFIXES
from driftline.storage.blobs import BlobStore

_UNSAFE = re.compile(r'[%/\\:*?"<>|]|^\.|[. ]$')


def write(out: ZipFile, images: Sequence[AnnotatedImage], blobs: BlobStore) -> None:
    numbers = count(1)
    for image in images:
        pixels = decode_jpeg(blobs.get(image.path))
        for found in image.annotations:
            x1, y1, x2, y2 = (max(side, 0) for side in found.box or (0, 0, 0, 0))
            crop = pixels[int(y1) : math.ceil(y2), int(x1) : math.ceil(x2)]
            if crop.size:
                folder = f"{_escape(found.stage or 'other')}/{_escape(found.name)}"
                out.writestr(f"{folder}/{next(numbers):06}.jpg", encode_jpeg(crop, 95))


def read(archive: Archive) -> list[AnnotatedImage]:
    images = []
    for name in archive.names:
        path = PurePosixPath(name)
        if path.suffix.lower() in IMAGE_SUFFIXES and path.parent.name:
            stage = unquote(path.parent.parent.name) or None
            annotation = Annotation(unquote(path.parent.name), stage, None)
            images.append(AnnotatedImage(name, None, (annotation,), complete=False))
    return images


def _escape(name: str) -> str:
    """One folder's name on any system, whatever the user typed."""
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name)
