"""The pictures that go with people's answers."""

from collections.abc import Sequence

from driftline.domain.arrays import Image
from driftline.domain.errors import NotFoundError
from driftline.domain.samples import Sample
from driftline.media.pictures import decode_jpeg
from driftline.storage.blobs import BlobStore
from driftline.storage.reading import read_blob


class AnswerPictures:
    """An answer outlives its picture, and teaches again if the file is put back."""

    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs
        self._lost: set[str] = set()
        self._told: set[str] = set()
        """Or not worth telling of."""

    def get(self, key: str) -> Image | None:
        """None if it is missing or damaged. For any thread."""
        try:
            return read_blob(self._blobs, key, decode_jpeg)
        except NotFoundError:
            self._lost.add(key)
            return None

    def note_answers(self, samples: Sequence[Sample]) -> None:
        """A deleted label takes its picture along, perhaps while learning is about to read it."""
        self._told.update(x.question.image_key for x in samples if x.answer is None)
        self._told -= {x.question.image_key for x in samples if x.answer} - self._lost

    def take_news(self) -> list[str]:
        """What to tell the user of the pictures lost since the last call."""
        keys = sorted(self._lost - self._told)
        self._told.update(keys)
        if not keys:
            return []
        more = f" and {len(keys) - 1} more" if len(keys) > 1 else ""
        return [f"Cannot read the labelled picture {keys[0]}{more}. The labels are kept."]
