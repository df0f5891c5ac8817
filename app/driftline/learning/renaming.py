"""Gives one stored version, of a student or a classifier, the names that people have changed."""

from collections.abc import Sequence
from dataclasses import replace

from driftline.adaptation.heads import Heads
from driftline.domain.relabelling import Rename, renamed
from driftline.inference.student_objects import rename_objects


def rename_in_version(renames: Sequence[Rename], stored: bytes) -> bytes:
    if renames[0].is_object:
        return rename_objects(renames, stored)
    heads = Heads.from_bytes(stored)
    return replace(heads, classes=renamed(heads.classes, renames)).to_bytes()
