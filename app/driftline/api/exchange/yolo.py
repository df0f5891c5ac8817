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
    non_objects,
    objects,
)
from driftline.api.exchange.archive import Archive, plain_path, shown
from driftline.api.exchange.yolo_classes import ClassList, ClassLists, read_text
from driftline.config.names import quoted
from driftline.config.text_file import mistake
from driftline.domain.boxes import Box
from driftline.domain.errors import ConfigError
from driftline.domain.samples import NOT_AN_OBJECT
from driftline.media.sources import IMAGE_SUFFIXES

_CHECKED = "checked.txt"
"""An export's list of the pictures in which every object is boxed."""
_NOT_OBJECTS = "not_objects.txt"
"""An export's boxes that are no objects, as lines of `PICTURE X Y W H STAGE`. As a class, other
tools would learn to detect them."""
_SHARES = (1, 1)
"""The size of the picture that the boxes were drawn on."""
_MOST_SHARE = 1.5
"""A box may hang over the edge, but a number above this is in pixels or percent."""
_FILLED_LINE = re.compile(r"\S[^\n]*")
_LINE_FORM = "Write a class's number, and the box's centre and size as shares: `0 0.5 0.4 0.2 0.1`."
_REJECTED_FORM = "Write a picture's path, and the box's centre and size: `a.jpg 0.5 0.4 0.2 0.1`."


def write(out: ZipFile, pictures: Iterable[tuple[AnnotatedImage, bytes]]) -> None:
    classes: dict[tuple[str | None, str], int] = {}
    checked = []
    rejected = []
    for number, (image, jpeg) in enumerate(pictures, 1):
        lines = []
        for found in objects(image):
            index = classes.setdefault((found.stage, found.name), len(classes))
            lines.append(f"{index} {_shares(found, image)}\n")
        # To YOLO, a picture without boxes is background, so such a one is kept apart.
        path = f"not_objects/{number:06}.jpg"
        if lines or image.complete:
            path = f"images/train/{number:06}.jpg"
            out.writestr(f"labels/train/{number:06}.txt", "".join(lines))
        if image.annotations or image.complete:
            out.writestr(path, jpeg)
        if image.complete:
            checked.append(f"./{path}\n")
        rejected += [f"./{path} {_shares(x, image)} {x.stage or ''}\n" for x in non_objects(image)]
    if rejected:
        out.writestr(_NOT_OBJECTS, "".join(rejected))
    names = dict(enumerate(distinct_names(classes)))
    settings = {"train": "images/train", "val": "images/train", "names": names}
    out.writestr("data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False))
    out.writestr(_CHECKED, "".join(checked))


def _shares(found: Annotation, image: AnnotatedImage) -> str:
    width, height = image.size or _SHARES
    sides = zip(found.box or (0, 0, width, height), (width, height) * 2, strict=True)
    x1, y1, x2, y2 = (min(max(side / length, 0), 1) for side, length in sides)
    return " ".join(f"{share:.6f}" for share in ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1))


def read(archive: Archive, allowance: Allowance) -> ImageList | None:
    """None if no picture has a text file."""
    texts = {name.casefold(): name for name in archive.names if name.lower().endswith(".txt")}
    label_files = {
        name: next((texts[path] for path in _label_paths(name) if path in texts), None)
        for name in archive.names
        if posixpath.splitext(name)[1].lower() in IMAGE_SUFFIXES
    }
    paired = {name for name in label_files.values() if name}
    rejected = list(_rejected(archive, allowance))
    if not paired:
        return ImageList(rejected) if rejected else None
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
    listing = ImageList(rejected)
    for picture, name in label_files.items():
        found = by_file[name] if name else ()
        listing.images.append(AnnotatedImage(picture, _SHARES, found, complete.get(picture)))
    listing.without_image = sum(
        "/labels/" in f"/{path}" and name not in paired and name not in class_lists
        for path, name in texts.items()
    )
    return listing


def _rejected(archive: Archive, allowance: Allowance) -> Iterator[AnnotatedImage]:
    """A line whose picture was taken out of the data set is passed over.

    Whether a picture is complete is for `_CHECKED` to say.
    """
    for name in (name for name in archive.names if posixpath.basename(name) == _NOT_OBJECTS):
        allowance.text_bytes.spend(archive.size(name))
        text = read_text(archive, name)
        for line in _FILLED_LINE.finditer(text):
            allowance.labels.spend(1)
            picture, *cells = line[0].split(maxsplit=5)
            try:
                box = _placed([float(cell.replace(",", ".")) for cell in cells[:4]])
            except (ValueError, ConfigError):
                number = text.count("\n", 0, line.start()) + 1
                raise mistake(Path(name), number, f"this is not a box. {_REJECTED_FORM}") from None
            found = Annotation(NOT_AN_OBJECT, "".join(cells[4:]).strip() or None, box)
            path = plain_path(posixpath.join(posixpath.dirname(name), picture))
            if path in archive:
                yield AnnotatedImage(path, _SHARES, (found,), complete=False)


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
        box = _placed(numbers[:4] if classes.has_keypoints else numbers)
    except ValueError:
        raise ConfigError(f"{quoted(' '.join(cells[:9]))} is not a box. {_LINE_FORM}") from None
    if not index.is_integer() or int(index) not in classes.names:
        raise ConfigError(
            f"{shown(classes.path)} has no class {quoted(cells[0])}. Its classes count from 0."
        )
    return Annotation(classes.names[int(index)], None, box)


def _placed(numbers: list[float]) -> Box:
    box = _box(numbers)
    if not all(abs(side) <= _MOST_SHARE for side in box):
        raise ConfigError(f"this box lies far outside the picture. {_LINE_FORM}")
    return box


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
