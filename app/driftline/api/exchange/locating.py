"""Finds the picture that a COCO file means. Tools disagree on what `file_name` is relative to."""

import posixpath
import re
from collections import defaultdict

from driftline.api.exchange.archive import Archive, plain_path

_MOST_FOLDERS = 4
"""Of a path, counted from its end, that may tell two pictures of one name apart."""
_LONGEST_PATH = 4096
"""Characters. No system allows more."""
_LAYOUTS = ("images/{}", "{}", "{}/images", "{}/data")
"""Where CVAT, COCO itself, Roboflow and FiftyOne keep a subset's pictures."""


class Locator:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._by_path = {name.casefold(): name for name in archive.names}
        self._namesakes: dict[str, list[str]] = defaultdict(list)
        self._folders = {""}
        self._searched: dict[str, list[str]] = {}
        for name in archive.names:
            for up in range(1, _MOST_FOLDERS + 2):
                self._folders.add(name.rsplit("/", up)[0].casefold())
            self._namesakes[posixpath.basename(name).casefold()].append(name)

    def locate(self, file_name: str, document: str) -> str:
        """Its name in the archive. Without exactly one match, a name that the archive lacks."""
        path = plain_path(file_name[-_LONGEST_PATH:])
        namesakes = self._namesakes.get(posixpath.basename(path).casefold(), [])
        if len(namesakes) < 2:
            return namesakes[0] if namesakes else path
        if document not in self._searched:
            folders = (folder.rstrip("/") for folder in _picture_folders(document))
            self._searched[document] = [x for x in folders if x.casefold() in self._folders]
        parts = path.rsplit("/", _MOST_FOLDERS + 1)
        for tail in ("/".join(parts[first:]) for first in range(len(parts))):
            for folder in self._searched[document]:
                candidate = posixpath.normpath(posixpath.join(folder, tail))
                if candidate in self._archive:
                    return candidate
                if candidate.casefold() in self._by_path:
                    return self._by_path[candidate.casefold()]
        return path


def _picture_folders(document: str) -> list[str]:
    """Where that file's pictures may be, likeliest first. Its name may tell their subset."""
    beside, stem = posixpath.split(posixpath.splitext(document)[0])
    words = re.split(r"[_.\- ]", stem)
    subsets = dict.fromkeys((stem, stem.partition("_")[2], words[-1], words[0]))
    inner = [layout.format(subset) for subset in subsets if subset for layout in _LAYOUTS]
    if posixpath.basename(beside):  # As in `annotations/train/labels.json`.
        inner.append(f"images/{posixpath.basename(beside)}")
    roots = dict.fromkeys(beside.rsplit("/", up)[0] for up in range(3)) | {"": None}
    return [posixpath.join(root, name) for root in roots for name in (*inner, "", "images", "data")]
