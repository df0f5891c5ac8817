"""A sample's pictures. An unanswered one that has lost its frame leaves the queue."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from driftline.api.video.thumbnails import thumbnail
from driftline.domain.errors import NotFoundError
from driftline.domain.samples import Sample
from driftline.domain.status import CameraStatus
from driftline.media.pictures import Size, decode_jpeg, resize, shrunk_size
from driftline.storage.reading import read_blob, read_whole
from driftline.storage.store import Store

_SAME_SHAPE = 0.01
"""Rounding a scaled frame's size changes its ratio by less."""


def frame_of(store: Store, sample: Sample) -> bytes:
    with _skipped_if_lost(store, sample):
        return read_whole(store.blobs, sample.question.image_key, decode_jpeg)


def crop_of(store: Store, sample: Sample, cameras: Iterable[CameraStatus]) -> bytes:
    question = sample.question
    with _skipped_if_lost(store, sample):
        pixels = read_blob(store.blobs, question.image_key, decode_jpeg)
    size = (question.width, question.height)
    if camera := next((each for each in cameras if each.spec.name == question.camera), None):
        pixels = resize(pixels, _true_shape(size, camera))
    if sample.box is None:
        return thumbnail(pixels, None)
    x1, y1, x2, y2 = sample.box
    return thumbnail(pixels, (x1 / size[0], y1 / size[1], x2 / size[0], y2 / size[1]))


def _true_shape(size: Size, camera: CameraStatus) -> Size:
    """A camera's own frame is shown as its video is. An imported picture may have any shape."""
    if camera.size is None or camera.shown_size is None or camera.shown_size == camera.size:
        return size
    is_its_own = abs(size[0] * camera.size[1] / (size[1] * camera.size[0]) - 1) < _SAME_SHAPE
    return shrunk_size(*camera.shown_size, max(size)) if is_its_own else size


@contextmanager
def _skipped_if_lost(store: Store, sample: Sample) -> Iterator[None]:
    try:
        yield
    except NotFoundError:
        if sample.answer is None:
            store.samples.skip_all([sample.id])
        raise
