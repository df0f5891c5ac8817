"""Stores a file of labelled boxes as people's answers, for classifiers to start from."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from driftline.config.labels import LabelRow, load_labels
from driftline.config.names import quoted, suggestion
from driftline.config.pipelines import load_pipeline
from driftline.domain.boxes import as_box
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError
from driftline.domain.frames import Picture
from driftline.domain.samples import Answer, Question, Reason, SampleKind
from driftline.media.pictures import encode_jpeg
from driftline.media.reader import open_feed
from driftline.media.sources import SourceKind, parse_source
from driftline.media.stills import Mailbox
from driftline.storage.blobs import new_key
from driftline.storage.store import Store

_LONGEST_PX = 1280


def import_start_labels(path: Path, specs: Sequence[CameraSpec], store: Store) -> None:
    """All of the file is stored, or none. Labels that are stored already are not added again."""
    if len(specs) != 1 or parse_source(specs[0].source).kind not in (
        SourceKind.FILE,
        SourceKind.FOLDER,
    ):
        raise ConfigError(
            "--start-labels needs one source, a video file or a folder of images, to cut its boxes "
            "from. For a live camera, import labels on the dashboard's Label page."
        )
    spec = specs[0]
    stages = {n: s.name for s in load_pipeline(spec.pipeline).classifiers[::-1] for n in s.classes}
    rows = load_labels(path, stages)
    if unknown := next((row.label for row in rows if row.label not in stages), None):
        raise ConfigError(
            f"{path}: the pipeline has no class {quoted(unknown)}. {suggestion(unknown, stages)}"
        )
    stored = {
        (sample.question.frame, sample.question.box, sample.answer)
        for sample in store.samples.answered(spec.name)
    }
    answered: list[tuple[Question, Answer]] = []
    keys = []
    try:
        for index, picture, its_rows in _labelled_frames(path, spec, rows):
            scale = min(_LONGEST_PX / max(picture.width, picture.height), 1)
            size = max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)
            key = new_key("frames", ".jpg")
            before = len(answered)
            for row in its_rows:
                box = as_box(np.clip(np.array(row.box) * scale, 0, size * 2))
                if min(box[2] - box[0], box[3] - box[1]) < 1:
                    raise ConfigError(
                        f"{path}: a box in {row.image or f'frame {index}'} lies outside the "
                        f"{picture.width}×{picture.height} picture. Correct its x and y."
                    )
                if (index, box, Answer(row.label)) not in stored:
                    asked = SampleKind.CROP, Reason.IMPORTED, time.time(), index, key, *size, box
                    answered.append(
                        (Question(spec.name, stages[row.label], *asked), Answer(row.label))
                    )
            if len(answered) > before:
                keys.append(key)
                store.blobs.put(key, encode_jpeg(picture.rgb(size), 95))
        store.samples.add_all(answered)
    except BaseException:
        store.blobs.delete_all(keys)
        raise


def _labelled_frames(
    path: Path, spec: CameraSpec, rows: Sequence[LabelRow]
) -> Iterator[tuple[int, Picture, list[LabelRow]]]:
    wanted: dict[int | str | None, list[LabelRow]] = defaultdict(list)
    for row in rows:
        wanted[row.image or row.frame].append(row)
    feed = open_feed(parse_source(spec.source), spec.fps, threading.Event(), Mailbox())
    with closing(feed.captures()) as captures:
        for index, capture in enumerate(captures):
            if found := [*wanted.pop(index, []), *wanted.pop(capture.name, [])]:
                yield index, capture.picture, found
            if not wanted:
                return
    missing = next(iter(wanted))
    what = f"frame {missing}" if isinstance(missing, int) else f"image {quoted(str(missing))}"
    raise ConfigError(f"{path} labels {what}, which {spec.source} does not have. Correct that row.")
