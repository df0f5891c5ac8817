"""What takes the place of a version whose weights are missing or damaged, and what is said."""

from collections.abc import Iterable

from driftline.domain.errors import DamagedError
from driftline.domain.versions import Version, VersionState


def stand_ins(lost: Version, versions: Iterable[Version]) -> list[Version]:
    """Best first. Never one that awaits approval, or was refused it."""

    def rank(version: Version) -> tuple[bool, bool, bool, int]:
        return (
            version.condition != lost.condition,
            version.state is not VersionState.SERVING,
            version.number > lost.number,  # A person may have rolled back from it.
            abs(version.number - lost.number),
        )

    accepted = (VersionState.SERVING, VersionState.RETIRED)
    return sorted((version for version in versions if version.state in accepted), key=rank)


def describe_loss(lost: Version, stand_in: Version | None, *, pinned: bool) -> str:
    if stand_in is None:
        unpinned = "is unpinned and " if pinned else ""
        return f"{_cause(lost)} No other is left, so the stage {unpinned}learns afresh."
    then = ", and is pinned" if pinned else " while the stage learns again"
    return f"{_cause(lost)} Version {stand_in.number} takes its place{then}."


def unloadable(lost: Version) -> DamagedError:
    return DamagedError(f"{_cause(lost)} Choose another version, or restore that file.")


def _cause(lost: Version) -> str:
    return f"The file of version {lost.number}, {lost.weights_key}, is missing or damaged."
