"""What a change to a camera's zones, lines and regions means for the filters that name them."""

from collections.abc import Collection, Iterable, Mapping

from driftline.domain.cameras import CameraSpec
from driftline.domain.delivery_rules import Rules


def outlines(spec: CameraSpec) -> dict[str, object]:
    """Each of its places by name, as a value that is equal for two that lie in the same spot."""
    return {
        **{region.name: ("region", region.box) for region in spec.regions},
        **{line.name: ("line", line.start, line.end) for line in spec.layout.lines},
        **{zone.name: ("zone", zone.points) for zone in spec.layout.zones},
    }


def renamed_places(old: CameraSpec, new: CameraSpec, told: Mapping[str, str]) -> dict[str, str]:
    """New names by old. Besides those `told`, a name that has gone follows the spot that it had."""
    before = outlines(old)
    after = outlines(new)
    renames = {was: name for was, name in told.items() if was in before and name in after}
    added = {after[name]: name for name in after if name not in {*before, *renames.values()}}
    for was, outline in before.items():
        if was not in after and was not in renames and outline in added:
            renames[was] = added.pop(outline)
    return {was: name for was, name in renames.items() if was != name}


def places_of(cameras: Iterable[CameraSpec], rules: Rules) -> set[str]:
    """On the cameras that the rules cover, in lower case as filters compare them."""
    return {x.casefold() for spec in cameras if rules.covers(spec.name) for x in outlines(spec)}


def followed(
    places: Iterable[str], renames: Mapping[str, str], elsewhere: Collection[str]
) -> tuple[str, ...]:
    """An old name stays beside the new one while another camera has a place of that name."""
    new_names = {was.casefold(): name for was, name in renames.items()}
    kept: dict[str, str] = {}
    for place in places:
        name = new_names.get(place.casefold())
        if name is None or place.casefold() in elsewhere:
            kept.setdefault(place.casefold(), place)
        if name is not None:
            kept[name.casefold()] = name
    return tuple(kept.values())
