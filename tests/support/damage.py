"""What a crash, a bad disk or a careless copy does to a file."""

import random


def garbage(data):
    return random.Random(0).randbytes(len(data))


def spotted(data):
    """A bad sector: its head and its tail are whole."""
    start, end = len(data) // 2, len(data) * 3 // 4
    return data[:start] + garbage(data[start:end] or b"?") + data[end:]


_CHANGES = {
    "truncated": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "garbage": garbage,
    "spotted": spotted,
}
HARMS = ("missing", *_CHANGES)
UNREADABLE = ("missing", "truncated", "empty", "garbage")
"""A spotted JPEG may still show a picture."""


def harm(path, how):
    """In place, and through any link."""
    if how == "missing":
        path.resolve().unlink()
    else:
        path.write_bytes(_CHANGES[how](path.read_bytes()))


def harm_blob(blobs, key, how):
    if how == "missing":
        blobs.delete(key)
    else:
        blobs.put(key, _CHANGES[how](blobs.get(key)))
