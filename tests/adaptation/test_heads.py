from dataclasses import replace

import numpy as np

from driftline.adaptation.agreement import Tally
from driftline.adaptation.crop_pool import CropExample, CropPool, doubt_teacher, fit_exit, stack
from driftline.adaptation.heads import ExitScores, Heads

CLASSES = ("car", "bus")


def crops(label, count, condition=1, light=0.0, **facts):
    rng = np.random.default_rng(count)
    features = rng.normal(size=(count, 16)) + light
    features[:, :4] += 3 * CLASSES.index(label)
    return [
        CropExample(b"jpeg", (row,), np.zeros(9, np.float32), label, 1.0, condition, **facts)
        for row in features
    ]


def recall(examples, condition, tested):
    heads = Heads(CLASSES, (fit_exit(examples, CLASSES, condition, 0),))
    answers = Heads.from_bytes(heads.to_bytes()).predict(0, *stack(tested, 0))
    return np.mean([answer == each.label for answer, each in zip(answers, tested, strict=True)])


def test_a_rare_class_is_not_given_up():
    assert recall(crops("car", 500) + crops("bus", 15), 1, crops("bus", 100)) > 0.85


def test_daylight_teaches_a_class_that_the_night_has_hardly_shown():
    day = crops("car", 200) + crops("bus", 60)
    night = crops("car", 40, 2, light=-4) + crops("bus", 1, 2, light=-4)
    tested = crops("car", 100, light=-4) + crops("bus", 101, light=-4)
    assert recall(day + night, 2, tested) > 0.9 > recall(day, 1, tested)


def test_the_pool_is_bounded_and_keeps_peoples_labels_through_storage():
    pool = CropPool(crops("bus", 3, sample=7, held_out=True))
    for _ in range(30):
        pool.add(crops("car", 100))
    loaded = CropPool.from_bytes(pool.to_bytes()).examples
    assert len(loaded) == len(pool.examples) < 1300
    assert [(e.label, e.sample, e.held_out, e.crop) for e in loaded[:3]] == [
        ("bus", 7, True, b"jpeg")
    ] * 3


def test_a_deeper_exit_is_offered_only_if_it_is_better_by_more_than_chance():
    scores = ExitScores(3)
    scores.observe([Tally(160, 40), Tally(164, 36), Tally(190, 10)])
    assert scores.worth_serving() == {0: 0.8, 2: 0.95}


def test_many_answers_about_cars_do_not_drown_the_teachers_buses():
    examples = crops("car", 300) + crops("bus", 20) + crops("car", 700, sample=1)
    assert recall(examples, 1, crops("bus", 100)) > 0.9


def test_the_teachers_labels_that_the_rest_contradict_count_for_less_but_never_peoples():
    slips = [replace(each, label="bus") for each in crops("car", 10)]
    answer = replace(slips[0], sample=1)
    examples = [*slips, *crops("car", 100), *crops("bus", 101), answer]
    weights = [each.weight for each in doubt_teacher(examples, CLASSES, 1)]
    assert max(weights[:10]) < 0.5
    assert min(weights[10:]) == weights[-1] == 1
