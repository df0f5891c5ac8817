import subprocess
import sys
from pathlib import Path

import pytest

from driftline.domain.errors import StorageError
from driftline.domain.samples import Answer
from driftline.storage.store import Store

# Labels on one thread and promotes on another, until it is killed.
WRITER = """
import itertools, sys, threading
from driftline.domain.samples import Answer
from driftline.domain.versions import VersionState
from driftline.storage.blobs import new_key
from driftline.storage.store import Store
from tests.support.questions import question

store = Store.open(*sys.argv[1:])
model = store.models.get_or_create("gate", "traffic", "type").id

def stored_blob():
    key = new_key("test", ".bin")
    store.blobs.put(key, key.encode() * 1000)
    return key

def promote():
    store.models.add_version(
        model, condition=1, state=VersionState.SERVING, created_at=0, weights_key=stored_blob()
    )
    store.models.prune(model, newest=2)

promote()
threading.Thread(target=lambda: [promote() for _ in itertools.count()], daemon=True).start()
while True:
    sample = store.samples.add(question(image_key=stored_blob()))
    store.samples.answer(sample.id, Answer(f"class {sample.id}"))
    print(sample.id, flush=True)
"""


def test_kill_9_loses_no_acknowledged_label_and_leaves_a_whole_serving_model(
    tmp_path, database_url
):
    acknowledged = []
    for labels_before_kill in (1, 12, 30):
        command = [sys.executable, "-c", WRITER, str(tmp_path), database_url or ""]
        root = Path(__file__).parents[2]
        with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as writer:
            try:
                acknowledged += [int(writer.stdout.readline()) for _ in range(labels_before_kill)]
                with pytest.raises(StorageError, match=f"process {writer.pid}"):
                    Store.open(tmp_path)
            finally:
                writer.kill()
            acknowledged += [int(line) for line in writer.stdout if line.endswith("\n")]

        with Store.open(tmp_path, database_url) as store:
            samples = [store.samples.get(sample_id) for sample_id in acknowledged]
            assert [s.answer for s in samples] == [Answer(f"class {n}") for n in acknowledged]
            model = store.models.get_or_create("gate", "traffic", "type").id
            versions = store.models.versions(model)
            assert store.models.serving(model) == versions[0]
            for key in [v.weights_key for v in versions] + [s.question.image_key for s in samples]:
                assert store.blobs.get(key) == key.encode() * 1000
