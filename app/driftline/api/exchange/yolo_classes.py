"""The names of a YOLO data set's classes, from its `data.yaml` or `classes.txt`."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from driftline.api.exchange.allowance import Allowance, Quota
from driftline.api.exchange.archive import Archive
from driftline.config.names import plain_key, tidy
from driftline.config.text_file import MIB, decode_text, mistake
from driftline.config.yaml_tree import parse

_FILE_LIMIT_BYTES = 2 * MIB
_LISTS_KIB = 64
"""For all lists together, since YAML is slow to parse. LVIS's 1,203 names take half of it."""
_MOST_LISTS = 100
_PLAIN_LISTS = ("classes.txt", ".names", "_darknet.labels")
_NAMES_KEY = re.compile(r"""\bnames["']?\s*:""", re.IGNORECASE)
_NAMES_FORM = "Write them as `names: [car, truck]`."


@dataclass(frozen=True, slots=True)
class ClassList:
    path: str
    names: Mapping[int, str]
    has_keypoints: bool = False
    """Its label files have more numbers after each box."""


class ClassLists:
    """Data sets that were zipped together each have their own."""

    def __init__(self, archive: Archive, allowance: Allowance) -> None:
        self._lists: dict[str, ClassList] = {}
        self._nearest: dict[str, ClassList] = {}
        size = Quota(_LISTS_KIB * 1024, f"{_LISTS_KIB} KiB of class lists")
        files = Quota(_MOST_LISTS, f"{_MOST_LISTS} class lists")
        for suffixes, read in (((".yaml", ".yml"), _from_yaml), (_PLAIN_LISTS, _from_lines)):
            for name in sorted(name for name in archive.names if name.lower().endswith(suffixes)):
                allowance.text_bytes.spend(archive.size(name))
                text = read_text(archive, name)
                if text and (read is _from_lines or _NAMES_KEY.search(text)):
                    size.spend(len(text))
                    files.spend(1)
                    if found := read(name, text):
                        self._lists[name] = found

    def __bool__(self) -> bool:
        return bool(self._lists)

    def __contains__(self, name: str) -> bool:
        return name in self._lists

    def folders(self) -> set[str]:
        return set(map(posixpath.dirname, self._lists))

    def nearest(self, label_file: str) -> ClassList:
        """In the file's own folder, or else the nearest above it that has one, at any depth."""
        folder = posixpath.dirname(label_file)
        if folder not in self._nearest:
            self._nearest[folder] = max(self._lists.values(), key=lambda x: _nearness(x, folder))
        return self._nearest[folder]


def read_text(archive: Archive, name: str) -> str:
    """An empty file is a picture without boxes, whichever editor saved it."""
    data = archive.read(name, _FILE_LIMIT_BYTES)
    is_blank = not data.strip(b"\0 \t\r\n\xef\xbb\xbf\xff\xfe")
    return "" if is_blank else decode_text(Path(name), data, _FILE_LIMIT_BYTES)


def _nearness(class_list: ClassList, folder: str) -> tuple[int, int]:
    own = posixpath.dirname(class_list.path)
    shared = posixpath.commonpath([own, folder])
    return len(shared), len(shared) - len(own)


def _from_lines(name: str, text: str) -> ClassList:
    names = [tidy(line) for line in text.rstrip().split("\n")]
    if "" in names:
        cause = "this line is empty, and tools differ on whether it counts. Name it, or remove it."
        raise mistake(Path(name), names.index("") + 1, cause)
    return ClassList(name, dict(enumerate(names)))


def _from_yaml(name: str, text: str) -> ClassList | None:
    root = parse(Path(name), text).value
    settings = {plain_key(k): node for k, node in root.items()} if isinstance(root, dict) else {}
    if (listed := settings.get("names")) is None:
        return None
    if isinstance(listed.value, list):
        numbered = {str(index): node for index, node in enumerate(listed.value)}
    elif isinstance(listed.value, dict):
        numbered = listed.value
    else:
        raise mistake(Path(name), listed.line, f"`names` does not list the classes. {_NAMES_FORM}")
    names = {}
    for number, node in numbered.items():
        if not re.fullmatch(r"[0-9]{1,9}", number) or not isinstance(node.value, str):
            raise mistake(Path(name), node.line, f"this is not a class's name. {_NAMES_FORM}")
        names[int(number)] = tidy(node.value)
    return ClassList(name, names, "kpt_shape" in settings)
