"""A frame as a viewer sees it."""

from driftline.domain.arrays import Image
from driftline.domain.frames import Picture
from driftline.domain.results import FoundObject
from driftline.media.annotated import draw_objects
from driftline.media.pictures import shown_size


def painted(picture: Picture, objects: tuple[FoundObject, ...], longest_px: int) -> Image:
    """Scaled, with its boxes drawn in, so that no transport can part them from their frame."""
    shape = shown_size(picture)
    scale = longest_px / max(shape)
    # 4:2:0 video needs even sides.
    width, height = (max(round(side * scale / 2) * 2, 2) for side in shape)
    pixels = picture.rgb((width, height)).copy()
    draw_objects(pixels, objects, (width / picture.width, height / picture.height))
    return pixels
