"""Tells whoever renames or deletes a place what that does to alerts, where it may surprise."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from driftline.config.names import quoted
from driftline.domain.cameras import CameraSpec
from driftline.domain.destinations import Destination
from driftline.domain.place_renames import outlines, places_of, renamed_places


def place_notices(
    old: CameraSpec,
    new: CameraSpec,
    told: Mapping[str, str],
    others: Sequence[CameraSpec],
    destinations: Iterable[Destination],
) -> Iterator[str]:
    """`destinations` are as they were before the change."""
    renames = renamed_places(old, new, told)
    for destination in destinations:
        rules = destination.rules
        wanted = {place.casefold() for place in rules.places if rules.covers(old.name)}
        elsewhere = places_of(others, rules)
        remaining = elsewhere | places_of([new], rules)
        who = f"The destination {quoted(destination.name)}"
        for was in (name for name in outlines(old) if name.casefold() in wanted):
            name = renames.get(was)
            if name is None:
                if was.casefold() not in remaining:
                    yield f"{who} asks for {quoted(was)}, which is gone. Change it under Alerts."
            elif name.casefold() not in wanted:
                if destination.from_file:
                    yield (
                        f"{who} is from the site file. Add {quoted(name)} to its places there, "
                        "or these alerts will stop at the next start."
                    )
                if name.casefold() in elsewhere:
                    yield f"{who} now also gets another camera's {quoted(name)}."
