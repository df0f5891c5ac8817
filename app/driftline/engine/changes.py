"""How much of a running camera can stay as it is when its settings change."""

from dataclasses import replace

from driftline.domain.cameras import CameraSpec
from driftline.media.sources import SourceKind, parse_source

_PACED_AT_OPENING = (SourceKind.HTTP, SourceKind.FOLDER, SourceKind.SAMPLE)
"""These may be fetched or drawn at the rate that was asked for when they were opened."""


def reads_the_same(new: CameraSpec, old: CameraSpec) -> bool:
    """Whether one reader will do for both."""
    if new.source != old.source or new.paused or old.paused:
        return False
    return new.fps == old.fps or parse_source(new.source).kind not in _PACED_AT_OPENING


def analyses_the_same(new: CameraSpec, old: CameraSpec) -> bool:
    """Whether its models and tracks can go on too.

    They cannot under another privacy mask: the background and the frames that learning holds show
    what is now to be hidden. A new deadline may call for another detector.
    """
    adjusted = replace(
        old,
        layout=replace(new.layout, privacy=old.layout.privacy),
        fps=new.fps,
        approve_first=new.approve_first,
        slow_to_learn=new.slow_to_learn,
        clips=new.clips,
        clip_source=new.clip_source,
    )
    return adjusted == new and reads_the_same(new, old)
