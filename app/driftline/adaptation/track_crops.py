"""Keeps a few crops of each track, so that one label can teach them all."""

from collections import Counter, OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from driftline.domain.arrays import Floats, Image
from driftline.domain.frames import NEW_VIEW_S
from driftline.domain.samples import Sample

_CROPS_A_TRACK = 6
_MOST_ASKED = 100
"""Both bound memory: crops are kept as pixels, also for tracks whose question is still open."""


@dataclass(frozen=True, slots=True, eq=False)
class TrackCrop:
    pixels: Image
    place: Floats
    time_s: float


@dataclass(slots=True, eq=False)
class TrackRecord:
    track: int
    crops: list[TrackCrop] = field(default_factory=list)
    taught: Counter[str] = field(default_factory=Counter)
    """How often the teacher gave it each class."""
    answered: Sample | None = None
    """A person's answer about it."""


class TrackCrops:
    def __init__(self) -> None:
        self._live: dict[int, TrackRecord] = {}
        self._asked: OrderedDict[int, TrackRecord] = OrderedDict()

    def record(self, track: int) -> TrackRecord:
        return self._live.setdefault(track, TrackRecord(track))

    def see(self, track: int, crop: TrackCrop) -> None:
        crops = self.record(track).crops
        if not crops or crop.time_s - crops[-1].time_s >= NEW_VIEW_S:
            # A copy, or the whole batch that the crop was cut in would be kept.
            crops.append(replace(crop, pixels=crop.pixels.copy()))
            if len(crops) > _CROPS_A_TRACK:
                del crops[0]

    def teach(self, track: int, label: str) -> None:
        if track in self._live:
            self._live[track].taught[label] += 1

    def end_all_but(self, live: Iterable[int]) -> list[TrackRecord]:
        """Returns the ended tracks that left any crops."""
        ended = [self._live.pop(track) for track in self._live.keys() - set(live)]
        return [record for record in ended if record.crops]

    def is_answered(self, track: int) -> bool:
        return track in self._live and self._live[track].answered is not None

    def keep_for(self, sample: int, record: TrackRecord) -> None:
        """Keep a track's crops after it ends, until a person answers or newer questions come."""
        self._asked[sample] = record
        if len(self._asked) > _MOST_ASKED:
            self._asked.popitem(last=False)

    def asked(self, sample: int) -> TrackRecord | None:
        return self._asked.get(sample)
