"""A spell of activity at one camera, which a person reviews, and is told of, as one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from driftline.domain.events import Event

VISIT_GAP_S = 30.0
"""Events this close belong together: someone parks, gets out, and walks to the door."""
LONGEST_VISIT_S = 300.0
"""On a street that is never empty, one visit would otherwise last all day."""
PERSON = "person"
"""The object that matters most. It leads a visit's words and its picture."""

_EDGE = 0.01
"""A box within this part of the picture's edge probably shows only some of its object."""


@dataclass(frozen=True, slots=True)
class Visit:
    id: str
    """That of the event which opened it."""
    camera: str
    started_at: float
    last_at: float
    """The times of its first and last events."""
    reviewed: bool
    events: Sequence[Event]
    """Its confirmed ones, oldest first, as people have corrected them."""

    @property
    def counted(self) -> list[Event]:
        return [event for event in self.events if not event.dismissed]

    @property
    def objects(self) -> list[Event]:
        """The best view of each object, those that people dismissed too. The best comes first."""
        best: dict[str, Event] = {}
        for event in sorted(self.events, key=_clearness, reverse=True):
            best.setdefault(event.track or event.id, event)
        return list(best.values())

    @property
    def who(self) -> dict[str, int]:
        """How many of each came, by their closest name. People come first, then the most."""
        came = [event for event in self.objects if not event.dismissed]
        numbers = Counter(event.what or "object" for event in came)
        people = {event.what for event in came if event.label == PERSON}
        return dict(sorted(numbers.items(), key=lambda n: (n[0] not in people, -n[1], n[0])))

    @property
    def places(self) -> list[str]:
        """The zones and lines, in the order that they were reached."""
        return list(dict.fromkeys(event.place for event in self.counted if event.place))


def _clearness(event: Event) -> tuple[bool, bool, bool, float]:
    x1, y1, x2, y2 = event.box or (0, 0, 0, 0)
    is_whole = min(x1, y1, 1 - x2, 1 - y2) > _EDGE
    size = abs((x2 - x1) * (y2 - y1)) ** 0.5
    worth = (event.score or 0) * size * (1 if is_whole else 0.5)
    return not event.dismissed, event.snapshot_key is not None, event.label == PERSON, worth
