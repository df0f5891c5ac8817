"""A frame as a viewer sees it."""

from driftline.domain.arrays import Image
from driftline.domain.frames import Picture
from driftline.domain.results import FoundObject
from driftline.media.annotated import draw_objects


def painted(picture: Picture, objects: tuple[FoundObject, ...], longest_px: int) -> Image:
    """Scaled, with its boxes drawn in, so that no transport can part them from their frame."""
    scale = longest_px / max(picture.width, picture.height)
    # 4:2:0 video needs even sides.
    width, height = (
        max(round(side * scale / 2) * 2, 2) for side in (picture.width, picture.height)
    )
    pixels = picture.rgb((width, height)).copy()
    draw_objects(pixels, objects, (width / picture.width, height / picture.height))
    return pixels
