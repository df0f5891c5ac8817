"""Small ZIP files that would take gigabytes to read whole, each with what its refusal says."""

import io
import struct

import PIL.Image

from tests.support.label_files import BOX, JPEG, coco_file, zipped

MIB = 1 << 20


def _coco(**sections):
    sections = {"images": b"[]", "annotations": b"[]", "categories": b"[]"} | sections
    return b"{%b}" % b",".join(b'"%b":%b' % (key.encode(), text) for key, text in sections.items())


def _json(copies=1, **sections):
    return zipped({f"{number}.json": _coco(**sections) for number in range(copies)})


def _listed(value, count):
    return b"[%b%b]" % ((value + b",") * (count - 1), value)


def _yolo(text, copies=1, names="names: [car]"):
    files = {"data.yaml": names}
    for number in range(copies):
        files |= {f"images/{number}.jpg": JPEG, f"labels/{number}.txt": text}
    return zipped(files)


def _aliases():
    levels = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(9)]
    return "\n".join(["a0: &a0 car", *levels, "names: *a9"])


def _tiff(side):
    tags = {256: side, 257: side, 258: 8, 259: 1, 262: 1, 273: 8, 277: 1, 278: side, 279: 1}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)


def _blank_png(size):
    PIL.Image.new("1", size).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _blank_8k(count, last=None):
    png = _blank_png((7680, 4320))
    return zipped({f"car/{n}.png": png + b"%d" % n for n in range(count)} | (last or {}))


def _members(count):
    """One real file, whose entry in the list of names is repeated."""
    data = zipped({"a": ""})
    start = data.index(b"PK\1\2")
    index = data[start : data.index(b"PK\5\6")] * count
    return (
        data[:start] + index + struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, len(index), start, 0)
    )


def _understated():
    data = bytearray(zipped({"car/a.jpg": JPEG, "a.json": _coco(x=b" " * (300 * MIB))}))
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, 9000)
    return bytes(data)


def _keys(count):
    return b"{%b}" % b",".join(b'"k%d":"v%d"' % (n, n) for n in range(count))


OVERSIZED = {
    "30,000² TIFF": (lambda: zipped({"car/a.tif": _tiff(30_000)}), "above 8K"),
    "12,000² PNG": (lambda: zipped({"car/a.png": _blank_png((12_000, 12_000))}), "above 8K"),
    "a TIFF after 300 8K pictures": (
        lambda: _blank_8k(300, {"car/z.tif": _tiff(30_000)}),
        "above 8K",
    ),
    "2,000 8K pictures": (lambda: _blank_8k(2000), "gigapixels"),
    "two million empty annotations": (
        lambda: _json(annotations=_listed(b"{}", 2_000_000)),
        "values",
    ),
    "200,000 empty annotations": (
        lambda: _json(annotations=_listed(b"{}", 200_000)),
        "20,000 labels",
    ),
    "40,000 empty annotations": (lambda: _json(annotations=_listed(b"{}", 40_000)), "not COCO"),
    "200,000 empty images": (lambda: _json(images=_listed(b"{}", 200_000)), "images and classes"),
    "30 million numbers": (lambda: _json(info=_listed(b"0", 30_000_000)), "values"),
    "a long box": (
        lambda: _json(annotations=b'[{"bbox":%b}]' % _listed(b'"x"', 900_000)),
        "not COCO",
    ),
    "deep lists": (lambda: _json(info=b"[" * 300_000), "not valid JSON"),
    "many small lists": (lambda: _json(5, info=_listed(b"[" * 99 + b"]" * 99, 3000)), "values"),
    "many keys": (lambda: _json(5, info=_keys(490_000)), "text|values"),
    "many keys and wide text": (
        lambda: _json(2, info=_keys(490_000), images=f'"😀{"a" * 10 * MIB}"'.encode()),
        "not COCO",
    ),
    "60 MiB of wide text": (lambda: _json(info=f'"😀{"a" * 60 * MIB}"'.encode()), "20 MiB"),
    "long names": (
        lambda: zipped({"a.json": coco_file({"😀" + "a/" * 9 * MIB: [("car", BOX)]})}),
        "exactly one image",
    ),
    "long names in parts": (
        lambda: _json(5, categories=f'[{{"id":1,"name":"😀{"a" * 19 * MIB}"}}]'.encode()),
        "limit on text",
    ),
    "millions of outlines": (lambda: _json(info=b'{"counts":[]},' * 4_000_000), "values"),
    "many long outlines": (
        lambda: _json(3, info=b'{"segmentation":%b}' % _listed(b"0", 30_000_000)),
        "limit on text",
    ),
    "a file that understates its size": (_understated, "damaged"),
    "YAML aliases": (lambda: _yolo("", names=_aliases()), "aliases"),
    "long YAML": (lambda: _yolo("", names=b"names: " + _listed(b"a", 900_000)), "class lists"),
    "dense YAML": (lambda: _yolo("", names=b"names: " + _listed(b"[]", 21_000)), "class's name"),
    "millions of lines": (lambda: _yolo("0 .5 .5 .1 .1\n" * 4_000_000), "over 2 MiB"),
    "millions of lines in parts": (lambda: _yolo("0 .5 .5 .1 .1\n" * 100_000, 60), "20,000 labels"),
    "millions of blank lines": (lambda: _yolo("\n" * 2_000_000 + "#", 45), "Nothing in the file"),
    "long lines": (lambda: _yolo("0" + " .1" * 690_000, 45), "values"),
    "three million files": (lambda: _members(3_000_000), "50,000 files"),
    "170,000 files": (lambda: _members(170_000), "50,000 files"),
}
