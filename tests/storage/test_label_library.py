import pytest

from driftline.domain.errors import ConflictError, NotFoundError
from driftline.domain.samples import Answer, Reason
from driftline.storage import label_library as library
from driftline.storage.label_library import LabelFilter, LabelTotal
from driftline.storage.samples import Askable
from tests.support.questions import question


def test_labels_are_counted_filtered_and_paged(store):
    store.samples.add(question())
    cars = store.samples.add_all([(question(), Answer("car"))] * 3)
    missed = question(stage="detect", reason=Reason.MISSED)
    truck = store.samples.add(missed, Answer("vehicle", kind="truck"))
    store.samples.add(question(camera="yard"), Answer("car"))
    assert library.totals(store, "gate") == [
        LabelTotal("gate", "detect", "truck", 1),
        LabelTotal("gate", "type", "car", 3),
    ]
    assert library.page(store, LabelFilter("gate", label="car"), 1, 5) == (3, [cars[1], cars[0]])
    for wanted in (LabelFilter(label="truck"), LabelFilter(reason=Reason.MISSED)):
        assert library.page(store, wanted, 0, 5) == (1, [truck])


def test_an_import_without_a_name_is_taken_back_whole_even_after_a_change(store):
    imported = question(reason=Reason.IMPORTED, image_key="frames/old.jpg")
    store.blobs.put("frames/old.jpg", b"picture")
    old = store.samples.add_all([(imported, Answer("car"))] * 2)
    named = store.samples.add(
        question(reason=Reason.IMPORTED, batch="b", asked_at=200), Answer("car")
    )
    store.samples.answer(old[0].id, Answer("bus"), at=5)
    newer, older = library.imports(store, "gate")
    assert (newer.batch, older.pictures) == ("b", 1)
    assert library.page(store, LabelFilter(batch=older.batch), 0, 5)[0] == 2

    withdrawn = library.delete_import(store, older.batch)
    assert {(s.id, s.answer) for s in withdrawn} == {(s.id, None) for s in old}
    assert (store.samples.answered(), store.blobs.list()) == ([named], [])
    with pytest.raises(NotFoundError):
        library.delete_import(store, older.batch)


def test_one_stale_sample_stops_a_change_or_a_deletion_of_many(store):
    first, second = store.samples.add_all([(question(), Answer("car"))] * 2)
    newer = store.samples.answer(second.id, Answer("truck"), at=10**10)
    with pytest.raises(ConflictError):
        store.samples.answer_all([(first, Answer("bus")), (second, Answer("bus"))])
    with pytest.raises(ConflictError):
        library.delete_labels(store, {s.id: s.answered_at for s in (first, second)})
    assert store.samples.answered() == [first, newer]


def test_a_picture_goes_with_the_last_sample_that_shows_it(store):
    store.blobs.put("frames/a.jpg", b"picture")
    labelled = store.samples.add_all([(question(), Answer("car"))] * 2)
    for sample, left in zip(labelled, (["frames/a.jpg"], []), strict=True):
        library.delete_labels(store, {sample.id: sample.answered_at})
        assert store.blobs.list() == left


def test_only_what_can_be_answered_is_queued(store):
    asked = [("type", "car"), ("detect", "vehicle"), ("detect", None)]
    wanted = {store.samples.add(question(stage=stage, guess=guess)) for stage, guess in asked}
    for stage, guess in (("role", None), ("detect", "deer")):
        store.samples.add(question(stage=stage, guess=guess))
    store.samples.add(question(camera="yard"))
    askable = Askable([("gate", "type")], {("gate", "detect"): ["vehicle"]})
    assert set(store.samples.queue(askable=askable)) == wanted
    assert store.samples.queue(askable=Askable([], {})) == []
