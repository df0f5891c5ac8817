"""One learned model's versions: which one serves, and which belongs to each condition."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, Generic, Protocol, TypeVar

from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.gate import Verdict
from driftline.concurrency.tasks import Tasks, in_thread
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConflictError, DamagedError, NotFoundError
from driftline.domain.history import MarkKind
from driftline.domain.versions import Version, VersionState, describe_promotion
from driftline.learning.lost_versions import describe_loss, stand_ins, unloadable
from driftline.learning.sittings import Sitting, Sittings
from driftline.learning.timeline import CameraTimeline
from driftline.storage.blobs import BlobStore, new_key
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.reading import read_whole
from driftline.storage.store import Store

T = TypeVar("T")

KEPT_VERSIONS = 12
"""Besides the one that serves, the last of each condition, those from before the last sitting, and
`KEPT_VETERANS`."""
KEPT_VETERANS = 8
"""Those that lasted longest, so that a burst of new versions leaves something to go back to."""


class Loader(Protocol[T]):
    async def load(self, data: bytes) -> T: ...

    def install(self, model: T, version: Version) -> None: ...


@dataclass(eq=False)
class Versions(Generic[T]):
    """A version is on the disk before it serves, so a crash at any point leaves one that loads."""

    _spec: CameraSpec
    _pipeline: str
    _store: Store
    _disk: DiskQueue
    _bank: ConditionBank
    _timeline: CameraTimeline
    stage: str
    shape: object
    """Whatever the weights depend on. A pipeline that is edited to change it starts a new model."""
    _parse: Callable[[bytes], object]
    """Fails on weights that are damaged."""

    def __post_init__(self) -> None:
        self.id = ""
        self.pinned = False
        self.approve_first = self._spec.approve_first
        self.added_classes: tuple[str, ...] = ()
        self.serving: Version | None = None
        self.current: T | None = None
        """The serving version, loaded. None too while the camera is paused."""
        self.is_waiting = False
        """Whether its last winner awaits approval."""
        self.state: dict[str, Any] = {}
        self.sittings = Sittings(self._spec.name, self._store.samples, self._disk)
        self._loader: Loader[T] | None = None
        """Only while the camera runs."""
        self._lock = asyncio.Lock()
        self._promotions = Tasks()

    @property
    def is_reachable(self) -> bool:
        return self._store.health.outage is None

    @property
    def is_started(self) -> bool:
        return self._loader is not None

    @property
    def blobs(self) -> BlobStore:
        return self._store.blobs

    async def open(self) -> None:
        models = self._store.models
        key = f"{self._pipeline}#{hashlib.sha256(repr(self.shape).encode()).hexdigest()[:8]}"
        stored = await self._disk(models.get_or_create, self._spec.name, key, self.stage)
        self.id = stored.id
        self.pinned = stored.pinned
        self.added_classes = stored.classes
        self.state = await self._disk(models.load_state, self.id)
        self.serving = await self._disk(models.serving, self.id)
        if self.serving:
            # A crash may have come between a promotion and the note of it.
            notes = self.notes(self.serving.condition)
            notes["version"] = max(notes.get("version", 0), self.serving.number)

    async def start(self, loader: Loader[T]) -> None:
        async with self._lock:
            self._loader = loader
            # Only the note is left if the last start was stopped while it replaced a damaged one.
            wanted = self.serving or await self._noted(self._bank.active)
            if wanted is None:
                return
            version = await self._readable(wanted)
            if version is None:
                self.serving = None
                await self.pin(False)  # Or it would never learn another.
            elif version is self.serving:
                self._serve(await loader.load(await self.weights(version)), version)
            else:
                await self._switch_to(version)

    async def close(self) -> None:
        async with self._lock:
            self._loader = None

    def notes(self, condition: int) -> dict[str, Any]:
        """What is remembered of this model in one condition. `save` stores it."""
        found: dict[str, Any] = self.state.setdefault("conditions", {}).setdefault(
            str(condition), {}
        )
        return found

    def save(self) -> None:
        conditions = {key: dict(notes) for key, notes in self.state.get("conditions", {}).items()}
        state = {**self.state, "conditions": conditions}
        self._disk.later(self._store.models.save_state, self.id, state)

    async def all(self) -> list[Version]:
        return await self._disk(self._store.models.versions, self.id)

    async def get(self, number: int) -> Version:
        return await self._disk(self._store.models.version, self.id, number)

    async def weights(self, version: Version) -> bytes:
        """Raises `DamagedError` if they are missing or damaged."""
        try:
            return await in_thread(read_whole, self._store.blobs, version.weights_key, self._parse)
        except NotFoundError as error:
            raise unloadable(version) from error

    async def remembered(self, condition: int) -> Version | None:
        """That condition's version, or what stands in for one that cannot be read."""
        async with self._lock:
            return await self._remembered(condition)

    def by_condition(self) -> dict[str, int]:
        """The version that would serve in each condition. That of condition 0 serves now."""
        noted = self.state.get("conditions", {}).items() if not self.pinned else ()
        numbers = {key: notes["version"] for key, notes in noted if "version" in notes}
        return numbers | ({"0": self.serving.number} if self.serving else {})

    async def sitting(self) -> Sitting | None:
        """The last one. Every promotion asks first, so that it is noted before anything changes."""
        known = Sitting(**self.state["sitting"]) if "sitting" in self.state else None
        was_trusted = bool(self.state.get("was_trusted"))
        sitting = await self.sittings.last(known, self.by_condition(), self.all, was_trusted)
        if sitting and sitting != known:
            self.state["sitting"] = asdict(sitting)
            self.save()
        return sitting

    async def promote(
        self, data: bytes, verdict: Verdict, people_labels: int, condition: int
    ) -> None:
        """Once begun, it is finished even if its caller is cancelled."""
        work = self._promote(data, verdict, people_labels, condition)
        await asyncio.shield(self._promotions.start(work))

    async def recall(self, condition: int) -> None:
        """Serve that condition's version as the active condition's, unless one is pinned."""
        async with self._lock:
            if self.pinned:
                return
            version = await self._remembered(condition)
            if version and version.state is not VersionState.SERVING:
                await self._switch_to(version)
            self._remember(self._bank.active)

    async def choose(self, number: int) -> None:
        """Approve a pending version, or roll back to another and pin it."""
        async with self._lock:
            version = await self.get(number)
            if version.state is VersionState.SERVING:
                return
            # A rejected one may only just have made way for a newer candidate.
            is_approval = version.state in (VersionState.PENDING, VersionState.REJECTED)
            if is_approval:
                await self._refuse_if_outdated(version)
            if not await self._check(version):
                self.is_waiting &= version.state is not VersionState.PENDING
                raise unloadable(version)
            if is_approval:
                self.is_waiting = False
                if version.condition == self._bank.active:
                    await self._switch_to(version)
                else:
                    await self._set_state(version, VersionState.RETIRED)
                self.notes(version.condition)["version"] = number
                self.save()
                self._timeline.mark(MarkKind.PROMOTION, f"Version {number} approved.", self.stage)
            else:
                await self.pin(True)
                await self._switch_to(version)
                self._remember(self._bank.active)
                self._timeline.mark(
                    MarkKind.ROLLBACK, f"Rolled back to version {number}.", self.stage
                )

    async def reject(self, number: int) -> None:
        async with self._lock:
            version = await self.get(number)
            if version.state is not VersionState.PENDING:
                raise ConflictError(
                    f"Version {number} is no longer pending approval, so it cannot be rejected."
                )
            await self._set_state(version, VersionState.REJECTED)

    async def pin(self, pinned: bool) -> None:
        await self._disk(self._store.models.pin, self.id, pinned)
        self.pinned = pinned

    async def add_class(self, name: str) -> None:
        self.added_classes = await self._disk(self._store.models.add_class, self.id, name)

    async def _refuse_if_outdated(self, version: Version) -> None:
        """An approval never puts an older version in the place of a newer one."""
        newer = self.notes(version.condition).get("version", 0)
        if newer > version.number:
            await self._set_state(version, VersionState.REJECTED)
            raise ConflictError(
                f"Version {version.number} was not approved, because the newer version {newer} "
                "has taken its place."
            )

    async def _promote(
        self, data: bytes, verdict: Verdict, people_labels: int, condition: int
    ) -> None:
        async with self._lock:
            if self.pinned or not self._loader:
                return
            sitting = await self.sitting()
            # With nothing to serve in the meantime, a first version needs no approval.
            waits = self.approve_first and self.serving is not None
            self.is_waiting = waits
            loaded = None if waits else await self._loader.load(data)
            key = new_key(f"weights/{self.id}", ".bin")
            await self._disk(self._store.blobs.put, key, data)
            for old in await self.all():
                if old.state is VersionState.PENDING and old.condition == condition:
                    await self._set_state(old, VersionState.REJECTED)
            version = await self._disk(
                self._store.models.add_version,
                self.id,
                condition=condition,
                state=VersionState.PENDING if waits else VersionState.SERVING,
                created_at=time.time(),
                weights_key=key,
                parent=self.serving.number if self.serving else None,
                before=verdict.before,
                after=verdict.after,
                people_labels=people_labels,
            )
            if loaded is not None:
                self._serve(loaded, version)
                self._remember(condition)
                self._timeline.mark(MarkKind.PROMOTION, describe_promotion(version), self.stage)
            kept = {notes.get("version") for notes in self.state.get("conditions", {}).values()}
            kept |= set(sitting.before.values() if sitting else ())
            kept |= _longest_serving(await self.all())
            self._disk.later(self._store.models.prune, self.id, newest=KEPT_VERSIONS, keep=kept)

    async def _remembered(self, condition: int) -> Version | None:
        version = await self._noted(condition)
        if version is None or version.state is VersionState.SERVING:
            return version
        return await self._readable(version)

    async def _noted(self, condition: int) -> Version | None:
        number = self.notes(condition).get("version")
        if self.serving and self.serving.number == number:
            return self.serving
        return None if number is None else await self.get(number)

    async def _readable(self, wanted: Version) -> Version | None:
        """`wanted`, or the best that can stand in for it. Its conditions then learn afresh."""
        if await self._check(wanted):
            return wanted
        stand_in = None
        for version in stand_ins(wanted, await self.all()):
            if version.state is VersionState.SERVING or await self._check(version):
                stand_in = version
                break
        for notes in self.state.get("conditions", {}).values():
            if notes.get("version") == wanted.number:
                notes.clear()
                notes.update({"version": stand_in.number} if stand_in else {})
        self.save()
        text = describe_loss(wanted, stand_in, pinned=self.pinned)
        self._timeline.mark(MarkKind.DAMAGE, text, self.stage)
        return stand_in

    async def _check(self, version: Version) -> bool:
        """Whether its weights can be read. If not, it is listed as damaged."""
        try:
            await self.weights(version)
        except DamagedError:
            await self._set_state(version, VersionState.DAMAGED)
            return False
        return True

    async def _switch_to(self, version: Version) -> None:
        loaded = await self._loader.load(await self.weights(version)) if self._loader else None
        self.serving = await self._set_state(version, VersionState.SERVING)
        if loaded is not None:
            self._serve(loaded, self.serving)

    async def _set_state(self, version: Version, state: VersionState) -> Version:
        return await self._disk(self._store.models.set_state, self.id, version.number, state)

    def _serve(self, loaded: T, version: Version) -> None:
        self.current = loaded
        self.serving = version
        assert self._loader is not None
        self._loader.install(loaded, version)

    def _remember(self, condition: int) -> None:
        if self.serving:
            self.notes(condition)["version"] = self.serving.number
        self.save()


def _longest_serving(newest_first: Sequence[Version]) -> set[int]:
    lives = {old.number: new.created_at - old.created_at for new, old in pairwise(newest_first)}
    return set(sorted(lives, key=lives.__getitem__)[-KEPT_VETERANS:])
