"""Tells an archive's format, and lists each of its pictures once."""

from collections import defaultdict
from dataclasses import replace

from driftline.api.exchange import coco, folders, yolo
from driftline.api.exchange.allowance import MOST_LABELS, TOO_MANY_LABELS, Allowance, too_much
from driftline.api.exchange.annotated_image import AnnotatedImage, ImageList
from driftline.api.exchange.archive import Archive
from driftline.media.pictures import Size


def read_listing(archive: Archive) -> ImageList:
    allowance = Allowance()
    listing = coco.read(archive, allowance) or yolo.read(archive, allowance)
    listing = listing or folders.read(archive)
    if sum(len(image.annotations) for image in listing.images) > 2 * MOST_LABELS:
        raise too_much(TOO_MANY_LABELS)
    mentions: dict[tuple[str, Size | None], list[AnnotatedImage]] = defaultdict(list)
    for image in listing.images:
        mentions[image.path, image.size].append(image)
    return replace(listing, images=[*map(_merged, mentions.values())])


def _merged(mentions: list[AnnotatedImage]) -> AnnotatedImage:
    annotations = dict.fromkeys(found for image in mentions for found in image.annotations)
    said = [image.complete for image in mentions if image.complete is not None]
    return replace(mentions[0], annotations=tuple(annotations), complete=max(said, default=None))
