"""YOLO's format: a text file for each picture, with a line of `CLASS X Y W H` for each box.

`X Y` is the box's centre, and all four are shares of the upright picture's size.
"""

import math
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from zipfile import ZipFile

import yaml

from driftline.api.exchange.allowance import Allowance
from driftline.api.exchange.annotated_image import (
    AnnotatedImage,
    Annotation,
    ImageList,
    distinct_names,
    objects,
)
from driftline.api.exchange.archive import Archive, plain_path, shown
from driftline.api.exchange.yolo_classes import ClassList, ClassLists, read_text
from driftline.config.names import quoted
from driftline.config.text_file import mistake
from driftline.domain.boxes import Box
from driftline.domain.errors import ConfigError
from driftline.media.sources import IMAGE_SUFFIXES

_CHECKED = "checked.txt"
"""An export's list of the pictures in which every object is boxed."""
_SHARES = (1, 1)
"""The size of the picture that the boxes were drawn on."""
_MOST_SHARE = 1.5
"""A box may hang over the edge, but a number above this is in pixels or percent."""
_FILLED_LINE = re.compile(r"\S[^\n]*")
_LINE_FORM = "Write a class's number, and the box's centre and size as shares: `0 0.5 0.4 0.2 0.1`."


def write(out: ZipFile, pictures: Iterable[tuple[AnnotatedImage, bytes]]) -> None:
    classes: dict[tuple[str | None, str], int] = {}
    checked = []
    for number, (image, jpeg) in enumerate(pictures, 1):
        width, height = image.size or _SHARES
        lines = []
        for found in objects(image):
            sides = zip(found.box or (0, 0, width, height), (width, height) * 2, strict=True)
            x1, y1, x2, y2 = (min(max(side / length, 0), 1) for side, length in sides)
            index = classes.setdefault((found.stage, found.name), len(classes))
            shares = ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1)
            lines.append(f"{index} {' '.join(f'{share:.6f}' for share in shares)}\n")
        # To YOLO, a picture without boxes is background.
        if lines or image.complete:
            out.writestr(f"images/train/{number:06}.jpg", jpeg)
            out.writestr(f"labels/train/{number:06}.txt", "".join(lines))
        if image.complete:
            checked.append(f"./images/train/{number:06}.jpg\n")
    names = dict(enumerate(distinct_names(classes)))
    settings = {"train": "images/train", "val": "images/train", "names": names}
    out.writestr("data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False))
    out.writestr(_CHECKED, "".join(checked))


def read(archive: Archive, allowance: Allowance) -> ImageList | None:
    """None if no picture has a text file."""
    texts = {name.casefold(): name for name in archive.names if name.lower().endswith(".txt")}
    label_files = {
        name: next((texts[path] for path in _label_paths(name) if path in texts), None)
        for name in archive.names
        if posixpath.splitext(name)[1].lower() in IMAGE_SUFFIXES
    }
    paired = {name for name in label_files.values() if name}
    if not paired:
        return None
    class_lists = ClassLists(archive, allowance)
    if not class_lists:
        if not any("/labels/" in f"/{name.casefold()}" for name in paired):
            return None  # Such as captions beside the pictures of class folders.
        raise ConfigError("The YOLO labels come without names. Add their data.yaml or classes.txt.")
    allowance.text_bytes.spend(sum(map(archive.size, paired)))
    by_file = {
        name: tuple(_annotations(archive, name, class_lists.nearest(name), allowance))
        for name in sorted(paired)
    }
    complete = _completeness(archive, class_lists, label_files, allowance)
    listing = ImageList()
    for picture, name in label_files.items():
        found = by_file[name] if name else ()
        listing.images.append(AnnotatedImage(picture, _SHARES, found, complete.get(picture)))
    listing.without_image = sum(
        "/labels/" in f"/{path}" and name not in paired and name not in class_lists
        for path, name in texts.items()
    )
    return listing


def _label_paths(picture: str) -> Iterator[str]:
    stem = f"/{posixpath.splitext(picture)[0].casefold()}"
    before, found, after = stem.rpartition("/images/")
    if found:
        yield f"{before}/labels/{after}.txt"[1:]
    yield f"{stem}.txt"[1:]
    folder, name = posixpath.split(stem)
    yield posixpath.join(folder, "labels", f"{name}.txt")[1:]


def _completeness(
    archive: Archive, class_lists: ClassLists, pictures: Iterable[str], allowance: Allowance
) -> dict[str, bool]:
    """For the pictures of our own exports, which have `_CHECKED` beside their class list."""
    complete: dict[str, bool] = {}
    for root in class_lists.folders():
        if (name := posixpath.join(root, _CHECKED)) in archive:
            allowance.text_bytes.spend(archive.size(name))
            inside = posixpath.join(root, "images/")
            complete |= {picture: False for picture in pictures if picture.startswith(inside)}
            for line in _FILLED_LINE.finditer(read_text(archive, name)):
                allowance.entries.spend(1)
                complete[plain_path(posixpath.join(root, line[0].strip()))] = True
    return complete


def _annotations(
    archive: Archive, name: str, classes: ClassList, allowance: Allowance
) -> Iterator[Annotation]:
    text = read_text(archive, name)
    for line in _FILLED_LINE.finditer(text):
        allowance.labels.spend(1)
        # Spaces part the numbers, so a comma within one is a decimal mark.
        cells = line[0].partition("#")[0].replace(",", ".").split()
        allowance.values.spend(len(cells))
        try:
            if cells:
                yield _annotation(cells, classes)
        except ConfigError as error:
            raise mistake(Path(name), text.count("\n", 0, line.start()) + 1, str(error)) from None


def _annotation(cells: list[str], classes: ClassList) -> Annotation:
    try:
        index, *numbers = map(float, cells)
        box = _box(numbers[:4] if classes.has_keypoints else numbers)
    except ValueError:
        raise ConfigError(f"{quoted(' '.join(cells[:9]))} is not a box. {_LINE_FORM}") from None
    if not all(abs(side) <= _MOST_SHARE for side in box):
        raise ConfigError(f"this box lies far outside the picture. {_LINE_FORM}")
    if not index.is_integer() or int(index) not in classes.names:
        raise ConfigError(
            f"{shown(classes.path)} has no class {quoted(cells[0])}. Its classes count from 0."
        )
    return Annotation(classes.names[int(index)], None, box)


def _box(numbers: list[float]) -> Box:
    """From a centre and size, or the corners of an outline. A score may follow either."""
    if not math.isfinite(sum(numbers)):
        raise ValueError
    if len(numbers) < 6:
        x, y, width, height = numbers[:4]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    xs = numbers[:-1:2]
    ys = numbers[1::2]
    return min(xs), min(ys), max(xs), max(ys)
