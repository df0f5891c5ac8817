import sqlite3
from contextlib import closing

import pytest

from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.crop_pool import CropPool
from driftline.adaptation.examples import FrameExample, unpack
from driftline.adaptation.heads import Heads
from driftline.domain.cameras import CameraSpec, Region
from driftline.domain.history import MarkKind
from driftline.domain.results import Status
from driftline.domain.samples import CHECKED, Answer, MarkedBox
from driftline.domain.scores import Measure, Score
from driftline.media.pictures import decode_jpeg
from driftline.storage.backup import back_up
from driftline.storage.restore import restore
from driftline.storage.retention import Retention, RetentionLimits
from driftline.storage.store import Store
from driftline.storage.tokens import Role, Token
from tests.storage import format_1
from tests.storage.format_1 import BANK, CLASSIFIER, DETECTOR, MADE_AT
from tests.support.questions import question
from tests.support.stored import everything_in


@pytest.fixture(scope="module", params=["in place", "restored to sqlite", "restored to postgresql"])
def site(request, tmp_path_factory):
    """The store, and the blobs that it should hold."""
    old, new = (tmp_path_factory.mktemp(name) for name in ("old", "new"))
    blobs, url = format_1.build(old), None
    if request.param.endswith("postgresql"):
        url = request.getfixturevalue("postgres").database()
    if request.param != "in place":
        back_up(old, None, old / "backup.tar")
        restore(old / "backup.tar", new, url)
    with Store.open(old if request.param == "in place" else new, url) as store:
        yield store, blobs


def test_the_fixture_fills_every_table_and_migrating_changes_no_value(tmp_path):
    format_1.build(tmp_path)
    with closing(sqlite3.connect(tmp_path / "driftline.db")) as database:
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        queries = [
            f"SELECT {', '.join(c[1] for c in database.execute(f'PRAGMA table_info({name})'))} "
            f"FROM {name}"
            for (name,) in names
            if name not in ("alembic_version", "sqlite_sequence")
        ]
        before = [database.execute(query).fetchall() for query in queries]
        Store.open(tmp_path).close()
        assert [database.execute(query).fetchall() for query in queries] == before
    assert len(before) == 10
    assert all(before)


def test_cameras_and_logins_are_kept(site):
    store, _ = site
    gate, bays = store.cameras.list()
    assert gate == CameraSpec("gate", "sample:day?seed=0", "traffic", 5, 20000, approve_first=True)
    assert (bays.name, bays.paused, bays.slow_to_learn) == ("Zoë's bays", True, True)
    assert bays.regions == (
        Region("bay 1", (8, 8, 40, 48), None, (640, 360)),
        Region("bay 2", (48, 8, 80, 48), "0.png", None),
    )
    assert store.tokens.verify("the admin token") == Token("admin", Role.ADMIN)
    assert store.tokens.verify_session("the wall cookie", MADE_AT) == Token("wall", Role.VIEWER)


def test_history_is_kept(site):
    history, span = site[0].history, ("gate", MADE_AT, MADE_AT + 100)
    warming, live = history.frames(*span)
    assert (warming.p50_ms, live.frames[Status.ON_TIME], live.p99_ms) == (None, 23, 510)
    assert [point.score for point in history.scores(*span)] == [Score(0.84, 60, Measure.AGREEMENT)]
    assert [mark.kind for mark in history.marks(*span)] == [MarkKind.DRIFT, MarkKind.RECALL]


def test_labels_and_the_queue_are_kept_with_their_pictures(site):
    store, _ = site
    van = MarkedBox((300, 200, 380, 260), "vehicle", "van")
    answers = [Answer("free"), Answer("truck"), Answer(CHECKED, (van,), (0,))]
    assert [sample.answer for sample in store.samples.answered()] == answers
    assert [sample.id for sample in store.samples.queue("gate")] == [4]
    for asked in (store.samples.get(number).question for number in (1, 2, 4, 5, 6)):
        assert decode_jpeg(store.blobs.get(asked.image_key)).shape == (asked.height, asked.width, 3)


def test_every_model_loads_and_answers(site):
    from driftline.config.pipelines import load_pipeline
    from driftline.inference.student import net_from
    from driftline.inference.student_compiler import load_weights
    from tests.support.random_students import detect_with

    store, _ = site
    (key,) = store.blobs.list(f"replay/{DETECTOR}/2/")
    frame = FrameExample.from_bytes(store.blobs.get(key), key, load_pipeline("traffic").detect)
    assert (frame.size, frame.object_count, frame.labels.region) == (
        (432, 240),
        1,
        (0, 0, 200, 160),
    )
    students = store.models.versions(DETECTOR)
    assert [v.state for v in students] == ["pending", "serving", "rejected", "retired"]
    for version in students:
        net = net_from(load_weights(store.blobs.get(version.weights_key)))
        assert len(detect_with(net, *frame.pixels())) == 0  # Noise, under a low prior.

    crops = CropPool.from_bytes(store.blobs.get(f"crops/{CLASSIFIER}.npz")).examples
    assert [(c.label, c.sample) for c in crops] == [("car", None), ("bus", None), ("truck", 1)]
    assert unpack(crops[2].crop).shape == (64, 64, 3)
    for version in store.models.versions(CLASSIFIER):
        heads = Heads.from_bytes(store.blobs.get(version.weights_key))
        assert (heads.classes, len(heads.exits)) == (format_1.CLASSES, len(format_1.DIMS))
        for exit, features in enumerate(crops[0].features):
            assert heads.predict(exit, features[None], crops[0].place[None])[0] in heads.classes

    bank = ConditionBank()
    bank.restore(store.models.load_state(BANK))
    assert [each.name for each in bank.conditions.values()] == ["bright", "dark, no colour"]
    assert decode_jpeg(store.blobs.get(bank.conditions[2].image_key)).shape == (240, 432, 3)


def test_the_sweep_takes_none_of_its_blobs_for_a_stray(site):
    store, blobs = site
    Retention(store, RetentionLimits(keep_days=0)).tidy(now=1e10)
    assert everything_in(store)["blobs"] == blobs


def test_new_rows_get_numbers_that_were_never_used(site):
    store, _ = site
    assert store.samples.add(question(camera="new")).id == 10
    store.cameras.save(CameraSpec("new", "sample", "people"))
    assert [camera.name for camera in store.cameras.list()][-1] == "new"
    store.cameras.remove("new")
