"""COCO's detection format. A category's `supercategory` is the stage that it belongs to."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any
from zipfile import ZipFile

from pydantic import BaseModel, FiniteFloat, ValidationError

from driftline.api.exchange.annotated_image import AnnotatedImage, Annotation, objects
from driftline.api.exchange.archive import Archive
from driftline.config.names import quoted
from driftline.domain.errors import ConfigError
from driftline.storage.blobs import BlobStore


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int = 0
    height: int = 0
    complete: bool = True


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _Category(BaseModel):
    id: int | str
    name: str
    supercategory: str | None = None


class _Coco(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def write(out: ZipFile, images: Sequence[AnnotatedImage], blobs: BlobStore) -> None:
    categories: dict[tuple[str | None, str], int] = {}
    listed: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, image in enumerate(images, 1):
        width, height = image.size or (0, 0)
        name = f"images/{number:06}.jpg"
        out.writestr(name, blobs.get(image.path))
        shape = {"width": width, "height": height, "complete": image.complete}
        listed.append({"id": number, "file_name": name, **shape})
        for found in objects(image):
            x1, y1, x2, y2 = found.box or (0, 0, width, height)
            category = categories.setdefault((found.stage, found.name), len(categories) + 1)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": category,
                    "bbox": [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)],
                    "area": round((x2 - x1) * (y2 - y1), 2),
                    "iscrowd": 0,
                }
            )
    named = [{"id": n, "name": name, "supercategory": s} for (s, name), n in categories.items()]
    document = {"info": {}, "images": listed, "annotations": annotations, "categories": named}
    out.writestr("annotations.json", json.dumps(document, indent=1))


def read(archive: Archive, name: str) -> list[AnnotatedImage]:
    try:
        coco = _Coco.model_validate_json(archive.read(name))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the file"
        raise ConfigError(f"{quoted(name)} is not COCO: {place}: {fault['msg']}.") from None
    categories = {category.id: category for category in coco.categories}
    by_image: dict[int | str, list[Annotation]] = defaultdict(list)
    for annotation in coco.annotations:
        if (category := categories.get(annotation.category_id)) is None:
            raise ConfigError(f"{quoted(name)} uses a category that it does not list. Add it.")
        x, y, width, height = annotation.bbox
        box = (x, y, x + width, y + height)
        by_image[annotation.image_id].append(Annotation(category.name, category.supercategory, box))
    members: dict[str, list[str]] = defaultdict(list)
    for member in archive.names:
        members[PurePosixPath(member).name].append(member)
    return [
        AnnotatedImage(
            _locate(image.file_name, PurePosixPath(name).parent, members),
            (image.width, image.height) if min(image.width, image.height) > 0 else None,
            tuple(by_image[image.id]),
            image.complete,
        )
        for image in coco.images
    ]


def _locate(file_name: str, beside: PurePosixPath, members: dict[str, list[str]]) -> str:
    """Tools disagree on what `file_name` is relative to, so a unique name is enough."""
    path = PurePosixPath(file_name.replace("\\", "/"))
    namesakes = members.get(path.name, [])
    for candidate in (str(beside / path), str(path)):
        if candidate in namesakes:
            return candidate
    if len(namesakes) != 1:
        raise ConfigError(f"The ZIP file must hold exactly one image named {quoted(file_name)}.")
    return namesakes[0]
