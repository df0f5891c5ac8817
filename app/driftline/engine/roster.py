"""How a new camera takes its place among those that a site has."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count

from driftline.domain.cameras import CameraSpec, Region
from driftline.domain.layout import Layout
from driftline.media.credentials import mask_passwords
from driftline.media.main_stream import with_login_of
from driftline.media.sources import (
    default_name,
    is_synthetic,
    name_with_key,
    parse_source,
    with_seed,
)


def seeded(source: str, others: Sequence[CameraSpec]) -> str:
    """A sample camera gets a street that no other shows, unless it names its seed."""
    samples = (parse_source(spec.source).sample for spec in others if is_synthetic(spec.source))
    taken = {sample.seed for sample in samples if sample}
    return with_seed(source, next(seed for seed in count() if seed not in taken))


def resumed(spec: CameraSpec, known: Collection[str]) -> CameraSpec:
    """A camera from the command line keeps a name that holds its key, if that name is in use."""
    if stem := name_with_key(spec.source):
        name = stem + spec.name.removeprefix(default_name(spec.source))  # As in -2 for a repeat.
        if name in known:
            return replace(spec, name=name)
    return spec


def with_taught_regions(listed: Sequence[Region], old: CameraSpec) -> tuple[Region, ...]:
    """A file's regions replace the stored ones, apart from those that were drawn for a lesson."""
    names = {region.name for region in listed}
    return (*listed, *(each for each in old.regions if each.lesson and each.name not in names))


def merged(spec: CameraSpec, stored: Sequence[CameraSpec]) -> CameraSpec:
    """A camera from the command line is the stored one of its source, whatever its password.

    It keeps what was set in the dashboard. Another source never takes over a stored name.
    """
    by_name = {each.name: each for each in stored}
    for name in (spec.name, *(f"{spec.name}-{n}" for n in range(2, len(stored) + 3))):
        if (old := by_name.get(name)) is None:
            break
        if mask_passwords(old.source) == mask_passwords(spec.source):
            return replace(
                spec,
                name=name,
                regions=with_taught_regions(spec.regions, old) if spec.regions else old.regions,
                layout=old.layout if spec.layout == Layout() else spec.layout,
                approve_first=spec.approve_first or old.approve_first,
                slow_to_learn=old.slow_to_learn,
                paused=old.paused,
                looks_for=old.looks_for if spec.pipeline == old.pipeline else None,
                lessons=old.lessons,
                clips=old.clips,
                clip_source=with_login_of(old.clip_source, spec.source, old.source),
            )
    return replace(spec, name=name)
