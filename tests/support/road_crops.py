"""Answers and teacher's labels about the sample road's vehicles, from its truth."""

import numpy as np

from driftline.domain.samples import Answer, Question, Reason, SampleKind
from driftline.media.pictures import encode_jpeg
from driftline.media.sample.scene import SampleScene
from driftline.storage.blobs import new_key


def vehicles(seed, start_s, count):
    """One whole view of each of so many vehicles: its picture, its box and the vehicle."""
    scene = SampleScene(seed, "day")
    seen = {}
    for time_s in np.arange(start_s, start_s + 100 * count, 2.3):
        for vehicle, box in scene.place(time_s):
            if box[0] >= 0 and box[2] <= scene.size[0]:
                seen.setdefault(vehicle, (time_s, box))
        if len(seen) >= count:
            break
    return [
        (lambda time_s=time_s: scene.render(time_s).rgb, box, vehicle)
        for vehicle, (time_s, box) in list(seen.items())[:count]
    ]


def answered(store, camera, stage, picture, box, label, guess=None):
    key = new_key("frames", ".jpg")
    store.blobs.put(key, encode_jpeg(picture))
    height, width = picture.shape[:2]
    question = Question(
        camera, stage, SampleKind.CROP, Reason.UNCERTAIN, 0, 0, key, width, height, box, guess=guess
    )
    return store.samples.add(question, Answer(label))
