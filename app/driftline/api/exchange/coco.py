"""COCO's detection format. A category's `supercategory` is the stage that it belongs to.

An export lists its labels twice. CVAT and Datumaro read `_INSTANCES`, whose paths are relative to
the pictures' folder. `_ANNOTATIONS` is for programs that take its paths from the top of the ZIP
file. It holds the checksum of the other, which tells an import which of the two was edited.

Boxes that are no objects are in their image's `not_objects`. As annotations, other tools would
learn to detect them.
"""

import json
import posixpath
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from zipfile import ZipFile

from driftline.api.exchange.allowance import Allowance
from driftline.api.exchange.annotated_image import (
    AnnotatedImage,
    Annotation,
    ImageList,
    distinct_names,
    non_objects,
    objects,
)
from driftline.api.exchange.archive import Archive, shown
from driftline.api.exchange.coco_json import Document, read_document
from driftline.api.exchange.locating import Locator
from driftline.domain.boxes import Box
from driftline.domain.errors import ConfigError
from driftline.domain.samples import NOT_AN_OBJECT

_ANNOTATIONS = "annotations.json"
_INSTANCES = "annotations/instances_default.json"
_PICTURES = "images/default"
_CHECKSUM = "instances_crc32"


def write(out: ZipFile, pictures: Iterable[tuple[AnnotatedImage, bytes]]) -> None:
    categories: dict[tuple[str | None, str], int] = {}
    listed: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, (image, jpeg) in enumerate(pictures, 1):
        width, height = image.size or (0, 0)
        name = f"{number:06}.jpg"
        out.writestr(f"{_PICTURES}/{name}", jpeg)
        shape = {"width": width, "height": height, "complete": image.complete}
        listed.append({"id": number, "file_name": name, **shape})
        if rejected := non_objects(image):
            listed[-1]["not_objects"] = [
                {"bbox": _bbox(found.box or (0, 0, width, height)), "stage": found.stage}
                for found in rejected
            ]
        for found in objects(image):
            x1, y1, x2, y2 = found.box or (0, 0, width, height)
            category = categories.setdefault((found.stage, found.name), len(categories) + 1)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": category,
                    "bbox": _bbox((x1, y1, x2, y2)),
                    "area": round((x2 - x1) * (y2 - y1), 2),
                    "segmentation": [],
                    "iscrowd": 0,
                }
            )

    def document(info: Mapping[str, int], folder: str, names: Iterable[str]) -> bytes:
        sections = {
            "info": info,
            "licenses": [],
            "images": [image | {"file_name": folder + image["file_name"]} for image in listed],
            "annotations": annotations,
            "categories": [
                {"id": number, "name": name, "supercategory": stage}
                for ((stage, _), number), name in zip(categories.items(), names, strict=True)
            ],
        }
        return json.dumps(sections, indent=1).encode()

    instances = document({}, "", distinct_names(categories))
    out.writestr(_INSTANCES, instances)
    info = {_CHECKSUM: zlib.crc32(instances)}
    out.writestr(_ANNOTATIONS, document(info, f"{_PICTURES}/", (name for _, name in categories)))


def _bbox(box: Box) -> list[float]:
    x1, y1, x2, y2 = box
    return [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)]


def _box(bbox: tuple[float, float, float, float]) -> Box:
    x, y, width, height = bbox
    return x, y, x + width, y + height


def read(archive: Archive, allowance: Allowance) -> ImageList | None:
    """None if the archive holds no COCO file."""
    documents = list(_documents(archive, allowance))
    if not documents:
        return None
    listing = ImageList()
    locator = Locator(archive)
    for name, document in documents:
        by_image = _by_image(name, document)
        for image in document.images:
            if image.id not in by_image:
                raise ConfigError(f"{shown(name)} gives two images one id. Number them again.")
            size = (round(image.width or 0), round(image.height or 0))
            path = locator.locate(image.file_name, name)
            rejected = [Annotation(NOT_AN_OBJECT, x.stage, _box(x.bbox)) for x in image.not_objects]
            allowance.labels.spend(len(rejected))
            found = (*by_image.pop(image.id), *rejected)
            listing.images.append(
                AnnotatedImage(path, size if min(size) > 0 else None, found, image.complete)
            )
        listing.without_image += sum(map(len, by_image.values()))
    return listing


def _documents(archive: Archive, allowance: Allowance) -> Iterator[tuple[str, Document]]:
    """Of an export's two files, only one: `_INSTANCES` if that was edited."""
    passed_over = set()
    # In this order, `_ANNOTATIONS` comes before its `_INSTANCES`.
    for name in sorted(name for name in archive.names if name.lower().endswith(".json")):
        document = None if name in passed_over else read_document(archive, name, allowance)
        if document is None:
            continue
        twin = posixpath.join(posixpath.dirname(name), _INSTANCES)
        checksum = document.info.get(_CHECKSUM) if isinstance(document.info, dict) else None
        document.info = None  # It may be large, and is kept for nothing else.
        if checksum is not None and twin != name and twin in archive:
            if archive.checksum(twin) != checksum:
                continue
            passed_over.add(twin)
        yield name, document


def _by_image(name: str, document: Document) -> dict[str, list[Annotation]]:
    categories = {category.id: category for category in document.categories}
    by_image: dict[str, list[Annotation]] = {image.id: [] for image in document.images}
    for annotation in document.annotations:
        if (category := categories.get(annotation.category_id)) is None:
            raise ConfigError(f"{shown(name)} uses a category that it does not list. Add it.")
        box = _box(annotation.bbox)
        found = Annotation(category.name, category.supercategory, box, bool(annotation.iscrowd))
        by_image.setdefault(annotation.image_id, []).append(found)
    return by_image
