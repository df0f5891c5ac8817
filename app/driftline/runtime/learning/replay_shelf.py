"""Keeps each condition's labelled frames in the blob store."""

from collections.abc import Iterable

from driftline.adaptation.examples import FrameExample
from driftline.runtime.services import Services
from driftline.storage.blobs import new_key


class ReplayShelf:
    def __init__(self, services: Services, model: str, condition: int) -> None:
        self._blobs, self._disk = services.store.blobs, services.disk
        self._folder = f"replay/{model}/{condition}"

    async def load(self) -> list[FrameExample]:
        def read() -> list[FrameExample]:
            keys = self._blobs.list(f"{self._folder}/")
            return [FrameExample.from_bytes(self._blobs.get(key), key) for key in keys]

        return await self._disk(read)

    def put(self, example: FrameExample) -> None:
        key = example.key = new_key(self._folder, ".npz")
        self._disk.later(lambda: self._blobs.put(key, example.to_bytes()))

    def discard(self, examples: Iterable[FrameExample]) -> None:
        for example in examples:
            if example.key and example.key.startswith(f"{self._folder}/"):
                self._disk.later(self._blobs.delete, example.key)
