"""What every kind of source gives its reader."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from driftline.media.pictures import CachedPicture

if TYPE_CHECKING:
    from av import Packet
    from av.video.stream import VideoStream


@dataclass(frozen=True, slots=True, eq=False)
class Capture:
    """A picture that has no place on the camera's clock yet."""

    picture: CachedPicture
    stamp_s: float | None = None
    """The source's own timestamp, which may jump or be absent."""
    arrived_ns: int | None = None
    """Set by a live source. A recording leaves it to the reader's pacing."""
    damaged: bool = False
    backlog: bool = False
    """Buffered before the connection was ready, and so older than it seems."""
    name: str | None = None
    packets: "Sequence[Packet[VideoStream]] | None" = None
    """Those read since the last capture. None if the source has none that are worth keeping."""
    decoded: "Iterator[Capture] | None" = None
    """Set if it has not been decoded, and `picture` is an earlier one. Until the next capture is
    read, this gives the real one, or nothing if that turns out to be undecodable."""


class Feed(ABC):
    """One connection to a source, or one pass over it."""

    codec: str = ""
    step_s: float = 0.04
    """The time between frames, as far as the source declares it."""
    total_frames: int | None = None
    lost_frames: int = 0
    """Frames that the source held, but that gave no picture."""
    warning: str | None = None
    ends: bool = False
    """Whether running out of captures is the source's proper end."""
    has_true_gaps: bool = False
    """Whether a long jump in its timestamps is time that passed, and never a reset clock."""
    segmented: bool = False
    """Live, but delivered seconds at a time, so that it has to be paced like a recording."""
    fetched_ns: int = 0
    """When a segmented source last had to wait for the network."""
    all_due: bool = False
    """Whether it makes frames only at the rate that the user asked for."""
    has_more: bool = False
    """Whether the next capture was decoded with the last, and is at hand."""
    defer_s: float = 0.0
    """Set by its reader: how much decoding a live feed may put off until a picture is needed."""
    gather_s: float = 0.0
    """Set by its reader: how long a live feed may leave packets unread, to take several at once."""

    @abstractmethod
    def captures(self) -> Generator[Capture, None, None]:
        """Open the source and read it. Raises `SourceError`; closing the iterator closes it."""
