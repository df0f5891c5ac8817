"""ZIP files of labels, as other tools write them."""

import io
import json
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from driftline.media.pictures import encode_jpeg

JPEG = encode_jpeg(np.full((60, 80, 3), 128, np.uint8))
BOX = (10, 10, 30, 20)
CLASSES = ("car", "truck", "person", "kite")


def picture(seed, size=(80, 60)):
    """Noise, which no two seeds share and which hardly compresses."""
    return encode_jpeg(np.random.default_rng(seed).integers(0, 256, (*size[::-1], 3), np.uint8))


def zipped(files):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def unzipped(data):
    archive = ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def coco_file(images, **of_each_image):
    """`images` gives each file name its labels: a class, a box and any further fields."""
    listed = []
    annotations = []
    for number, (name, labels) in enumerate(images.items() if isinstance(images, dict) else images):
        listed.append({"id": number, "file_name": name, "width": 80, "height": 60} | of_each_image)
        for label, box, *more in labels:
            ids = {"image_id": number, "category_id": CLASSES.index(label) + 1}
            annotations.append(ids | {"bbox": box} | dict(*more))
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)]
    return json.dumps({"images": listed, "annotations": annotations, "categories": categories})


def export(admin, camera, form):
    return admin.get(f"{camera['path']}/labels", params={"format": form}).content


def send(admin, camera, files, **params):
    upload = files if isinstance(files, bytes) else zipped(files)
    return admin.post(f"{camera['path']}/labels", content=upload, params=params)


def stored(server, camera, stage=None):
    return server.store.samples.answered(camera["name"], stage)


def classified(server, camera):
    """The `type` stage's labels, with their boxes to a tenth of a pixel."""
    return sorted(
        (sample.answer.label, tuple(round(side, 1) for side in sample.question.box))
        for sample in stored(server, camera, "type")
    )
