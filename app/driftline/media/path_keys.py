"""Tells a key in an address's path, such as aB3dE5fG7hJ9kL1m, from the name of a stream."""

import re

_LEAST_MIXED = 12
_LEAST_PLAIN = 16
"""Characters in a row, with both cases of letter and with one. Keys are seldom shorter."""
_MOST_STRAY_LETTERS = 3
"""Outside any word. A name has a few, as in h264ESVideoTest, and a key has little else."""
_MOST_STRAY_SHARE = 0.3
_RUN = re.compile(r"[A-Za-z0-9]+")
_HEXADECIMAL = re.compile(r"(?=.*[a-f])(?=.*\d)[0-9a-f]{16,}", re.IGNORECASE)
_GROUPED = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\w{4}(-\w{4}){4}", re.IGNORECASE)
"""A UUID, or a stream key in five groups of four."""
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SPOKEN = re.compile(r"(?=.*[aeiouy])(?!.*[^aeiouy]{5})(?!.*q[^u]).{3,}")
_ABBREVIATIONS = re.compile(r"ch[ln]?|f?hd|sd|ip|[dnx]vr|ptz|fps|cctv|m?jpg|mp|rtsp|rtmp|hls")


def is_key(segment: str) -> bool:
    """Whether this part of a path, between two slashes, is random and not made of words."""
    if _GROUPED.fullmatch(segment):
        return _is_random(segment.replace("-", ""))
    return any(_is_random(run) for run in _RUN.findall(segment))


def _is_random(run: str) -> bool:
    if len(run) < (_LEAST_PLAIN if run.islower() or run.isupper() else _LEAST_MIXED):
        return False
    if _HEXADECIMAL.fullmatch(run):
        return True
    pieces = [piece.lower() for piece in _PIECE.findall(run)]
    stray = sum(len(piece) for piece in pieces if not _is_word(piece))
    return stray > max(_MOST_STRAY_LETTERS, _MOST_STRAY_SHARE * sum(map(len, pieces)))


def _is_word(piece: str) -> bool:
    return bool(_SPOKEN.fullmatch(piece) or _ABBREVIATIONS.fullmatch(piece))
