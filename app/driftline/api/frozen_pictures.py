"""Pictures that are held still while a person draws on them: a live frame, or an event's."""

import secrets
import time
from dataclasses import dataclass, replace

import cv2
import numpy as np
from starlette.concurrency import run_in_threadpool

from driftline.adaptation.bank import NEAR
from driftline.adaptation.lighting import lighting_distances, lighting_of
from driftline.domain.arrays import Image
from driftline.domain.boxes import SAME_OBJECT_IOU, Box, as_box, iou
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConflictError, NotFoundError
from driftline.domain.events import Event, EventKind
from driftline.domain.pipeline import REGIONS
from driftline.domain.results import Attribute, FoundObject, FrameResult, Status
from driftline.domain.samples import MarkedBox, Question, Reason, SampleKind
from driftline.domain.site import Site
from driftline.domain.status import CameraStatus
from driftline.domain.stills import Still
from driftline.media.pictures import Size, decode_jpeg, encode_jpeg, resize, shrunk_size
from driftline.storage.blobs import BlobStore, new_key
from driftline.storage.reading import parsed
from driftline.storage.store import Store

_KEPT = 64
"""Pictures, of a few hundred kB each. A person has one open at a time."""
_UNMOVED = 0.9
"""The correlation of a box's pixels in two pictures, above which its object has stayed there."""


@dataclass(frozen=True, slots=True)
class FrozenPicture:
    spec: CameraSpec
    """The camera's, at that moment. With other settings, it numbers its tracks afresh."""
    still: Still
    objects: tuple[FoundObject, ...]
    """In the still's pixels."""
    at: float
    image_key: str
    background_key: str | None

    def under(self, box: Box) -> FoundObject | None:
        """The reported object that this box is of."""
        return _under(box, self.objects)

    def question(self, stage: str, box: Box, reason: Reason, now: CameraSpec) -> Question:
        found = self.under(box)
        attribute = found.attributes.get(stage) if found else None
        return Question(
            self.spec.name,
            stage,
            SampleKind.CROP,
            reason,
            self.at,
            self.still.result.frame,
            self.image_key,
            *self.still.size,
            box=box,
            boxes=tuple(MarkedBox(x.box, x.label) for x in self.objects if x.region is None),
            track=found.track if found and now == self.spec else None,
            guess=attribute.label if attribute else found.label if found else None,
            condition=self.still.condition,
            background_key=self.background_key,
        )

    def put(self, blobs: BlobStore) -> None:
        """Its own copy, since a person's label outlives an event."""
        blobs.put(self.image_key, self.still.jpeg)
        if self.background_key and self.still.background:
            blobs.put(self.background_key, self.still.background)


class FrozenPictures:
    def __init__(self) -> None:
        self._kept: dict[str, FrozenPicture] = {}

    def keep(self, picture: FrozenPicture) -> str:
        key = secrets.token_hex(8)
        self._kept[key] = picture
        if len(self._kept) > _KEPT:
            del self._kept[next(iter(self._kept))]
        return key

    def get(self, key: str, camera: CameraSpec) -> FrozenPicture:
        picture = self._kept.get(key)
        if picture is None or picture.spec.name != camera.name:
            raise NotFoundError("That picture is no longer held. Take a new one.")
        if picture.spec.layout.privacy != camera.layout.privacy:
            raise ConflictError("The privacy masks have changed since. Take a new picture.")
        return picture


async def live_picture(site: Site, camera: CameraStatus) -> FrozenPicture:
    if (still := await site.still(camera.spec.name)) is None:
        raise ConflictError("This camera has no picture yet. Wait for one, or teach from an event.")
    return _frozen(camera.spec, still, _scaled_objects(still), time.time())


async def event_picture(
    site: Site, store: Store, camera: CameraStatus, event_id: str
) -> tuple[FrozenPicture, Box | None]:
    """With the event's box. Raises `NotFoundError` if it has no snapshot."""
    event, jpeg = await run_in_threadpool(store.events.with_snapshot, event_id)
    if event.camera != camera.spec.name:
        raise NotFoundError(f"That event is of the camera {event.camera!r}. Teach it there.")
    now = await site.still(event.camera)
    return await run_in_threadpool(_of_event, camera, event, jpeg, now)


def _of_event(
    camera: CameraStatus, event: Event, jpeg: bytes, now: Still | None
) -> tuple[FrozenPicture, Box | None]:
    """The camera's present background and track hold for it, unless the scene has changed."""
    pixels = parsed(event.snapshot_key, jpeg, decode_jpeg)
    size: Size = pixels.shape[1], pixels.shape[0]
    if camera.size is not None and camera.size != camera.shown_size:
        # A snapshot has square pixels, and a model learns from the camera's own.
        size = shrunk_size(*camera.size, max(size))
        pixels = resize(pixels, size)
        jpeg = encode_jpeg(pixels, 90)
    result = FrameResult(event.camera, 0, event.time_s or 0.0, Status.ON_TIME, None, *size)
    still = Still(jpeg, size, result, None, 0)
    box = as_box(np.array(event.box) * (size * 2)) if event.box else None
    if box and min(box[2] - box[0], box[3] - box[1]) < 1:
        box = None
    track = None
    if now:
        present = resize(decode_jpeg(now.jpeg), size)
        if lighting_distances(lighting_of(pixels), lighting_of(present)[None])[0] <= NEAR:
            still = replace(still, background=now.background, condition=now.condition)
        there = _under(box, _scaled_objects(replace(now, size=size))) if box else None
        if box and there and _is_unmoved(box, pixels, present):
            track = there.track
            still = replace(still, result=replace(result, frame=now.result.frame))
    objects: tuple[FoundObject, ...] = ()
    if box and event.label:
        attributes = {stage: Attribute(name, 1.0) for stage, name in event.attributes.items()}
        region = event.place if event.kind is EventKind.REGION else None
        label = REGIONS if region else event.label
        objects = (FoundObject(box, label, event.score or 1.0, track, attributes, region),)
    return _frozen(camera.spec, still, objects, event.at), box


def _frozen(
    spec: CameraSpec, still: Still, objects: tuple[FoundObject, ...], at: float
) -> FrozenPicture:
    background_key = new_key("frames", ".jpg") if still.background else None
    return FrozenPicture(spec, still, objects, at, new_key("frames", ".jpg"), background_key)


def _scaled_objects(still: Still) -> tuple[FoundObject, ...]:
    scale = np.tile(np.divide(still.size, (still.result.width, still.result.height)), 2)
    return tuple(replace(x, box=as_box(np.array(x.box) * scale)) for x in still.result.objects)


def _under(box: Box, objects: tuple[FoundObject, ...]) -> FoundObject | None:
    moving = [found for found in objects if found.region is None]
    if not moving:
        return None
    overlaps = iou(np.array([found.box for found in moving]), np.array([box]))[:, 0]
    return moving[int(overlaps.argmax())] if overlaps.max() >= SAME_OBJECT_IOU else None


def _is_unmoved(box: Box, then: Image, now: Image) -> bool:
    x1, y1, x2, y2 = (max(int(side), 0) for side in box)
    part = np.s_[y1 : y2 + 1, x1 : x2 + 1]
    return bool(cv2.matchTemplate(then[part], now[part], cv2.TM_CCOEFF_NORMED)[0, 0] >= _UNMOVED)
