"""A person's answer holds in live results, whatever the teacher goes on saying."""

import numpy as np

from driftline.analytics.corrected_objects import CorrectedObject
from driftline.analytics.follower import Follower
from driftline.analytics.misses import MissFinder
from driftline.analytics.templates import Template, to_grey
from driftline.camera.inbox import Corrections
from driftline.domain.boxes import as_box, iou
from driftline.domain.results import Standing
from driftline.domain.rulings import Ruling
from driftline.learning.miss_questions import MissQuestions
from tests.support.painted_yard import (
    PERSON,
    STAGE,
    VEHICLE,
    Teacher,
    Thing,
    boxes_of,
    walker,
    watch,
)

ANSWERED = 10
"""The frame after which the answer comes."""
SEES_NO_DOG = {name: (name, 0.99) for name in ("person", "car")}
PARKED = Thing("car", [(0, 300, 200, 80), (60, 300, 200, 80)], aspect=2.0)


def answer(kind, *, label=None, is_rejected=False, classes=None, follows=True, until=None):
    def message(seen):
        if len(seen) == until:
            return Corrections(STAGE.name, ())
        if len(seen) != ANSWERED:
            return None
        last = seen[-1]
        box = np.array(boxes_of(last.picture, kind)[0], np.float32)
        ruling = Ruling(1, 1.0, as_box(box), None if label is None else STAGE.labels[label])
        follower = Follower(box, to_grey(last.picture), last.frame.time_s) if follows else None
        template = Template.cut(last.picture, box)
        shown = last.found.labels[iou(last.found.boxes, box[None])[:, 0] > 0.3].tolist()
        shown_as = shown[0] if shown else None
        corrected = CorrectedObject(
            ruling, template, label, shown_as, is_rejected, classes or {}, has_stood=False
        )
        corrected.follower = follower
        return Corrections(STAGE.name, (corrected,))

    return message


def labels(seen):
    return [each.found.labels.tolist() for each in seen]


def test_a_walker_whom_the_teacher_misses_is_reported_and_confirmed_from_the_next_frame():
    seen = watch([walker(1)], 6, teacher=Teacher({}), message=answer("person", label=PERSON))
    assert labels(seen[:ANSWERED]) == [[]] * ANSWERED
    assert labels(seen[ANSWERED:]) == [[PERSON]] * 20
    assert seen[-1].standings == (Standing.CONFIRMED,)
    truth = np.array(boxes_of(seen[-1].picture, "person"))
    assert iou(seen[-1].found.boxes, truth).item() > 0.7


def test_a_dog_that_the_teacher_calls_a_person_is_hidden_and_a_real_one_is_not():
    teacher = Teacher({"dog": ("person", 0.99), "person": ("person", 0.99)})
    dog = Thing("dog", [(1, 0, 120, 80), (7, 640, 120, 80)])
    seen = watch([dog, walker(4)], 6, teacher=teacher, message=answer("dog", is_rejected=True))
    assert labels(seen)[ANSWERED - 1] == [PERSON]
    assert labels(seen[ANSWERED:20]) == [[]] * 10
    assert iou(seen[-1].found.boxes, np.array(boxes_of(seen[-1].picture, "person"))).item() > 0.5


def test_a_relabelled_object_keeps_its_track():
    teacher = Teacher({"person": ("car", 0.99)})
    seen = watch([walker(1)], 6, teacher=teacher, message=answer("person", label=PERSON))
    assert labels(seen[ANSWERED - 1 :]) == [[VEHICLE]] + [[PERSON]] * 20
    assert len({each.found.tracks.item() for each in seen[ANSWERED - 1 :]}) == 1


def test_a_parked_cars_class_holds_by_its_place_until_the_answer_is_taken_back():
    said = answer("car", classes={"type": "car"}, follows=False, until=100)
    seen = watch([PARKED, walker(5)], 21, message=said)
    for each in seen[ANSWERED:100]:
        (track,) = each.found.tracks[each.found.labels == VEHICLE]
        assert each.said_classes == {track: {"type": "car"}}
    assert not seen[100].said_classes


def test_a_box_drawn_on_a_parked_car_goes_when_the_car_does():
    leaving = Thing("car", [(0, 300, 200, 80), (8, 300, 200, 80)], aspect=2.0)
    said = answer("car", label=VEHICLE, follows=False)
    seen = watch([leaving], 12, teacher=Teacher({}), message=said)
    assert labels(seen[ANSWERED:40]) == [[VEHICLE]] * 30
    assert labels(seen[42:]) == [[]] * 18


def test_a_walker_who_passes_behind_a_drawn_object_is_reported_all_the_way():
    drawn = Thing("car", [(0, 320, 300, 100), (60, 320, 300, 100)], level=170)
    teacher = Teacher({"person": ("person", 0.99)})
    said = answer("car", label=VEHICLE, follows=False)
    seen = watch([walker(3, seconds=12), drawn], 14, teacher=teacher, message=said)
    assert all(set(each) == {PERSON, VEHICLE} for each in labels(seen[25:]))


def test_a_renamed_statues_track_loses_the_name_when_it_walks_off():
    statue = Thing("person", [(0, 200, 300, 120), (5, 200, 300, 120), (10, 600, 300, 120)])
    said = answer("person", label=VEHICLE, follows=False)
    seen = watch([statue], 9, message=said)
    assert labels(seen[ANSWERED:24]) == [[VEHICLE]] * 14
    assert labels(seen[35:]) == [[PERSON]] * 10


def proposals(seen):
    finder = MissFinder()
    for each in seen:
        if each.unexplained is not None and not each.still:
            finder.see(each.unexplained, each.found.boxes, each.size, each.frame.time_s)
            box = finder.propose(each.picture, each.background, each.frame.time_s, again=False)
            if box is not None:
                yield each, box


def test_what_the_detector_misses_is_proposed_once_with_a_box_that_fits():
    ((frame, box),) = proposals(watch([walker(1)], 6, teacher=Teacher({})))
    assert iou(box[None], np.array(boxes_of(frame.picture, "person"))).item() > 0.5


def test_a_queue_of_traffic_is_not_proposed_as_one_thing():
    def open_boxes(patches, reported):
        finder = MissFinder()
        for time_s in (0.0, 0.2, 0.4, 0.6):
            finder.see(np.float32(patches), np.float32(reported).reshape(-1, 4), (400, 300), time_s)
        return sorted(as_box(box) for box, _ in finder._open)

    slanting = [(20 + 34 * n, 20 + 34 * n, 50 + 34 * n, 50 + 34 * n) for n in range(4)]
    assert open_boxes(slanting, []) == slanting
    assert open_boxes([(20, 20, 150, 150)], slanting[:1]) == [(20, 20, 150, 150)]
    assert open_boxes([(20, 20, 150, 150)], slanting[:2]) == []


def test_a_miss_is_guessed_to_be_what_has_had_its_size_and_place():
    car = Thing("car", [(0, 0, 120, 60), (3, 640, 120, 60)], aspect=2.0)
    seen = watch([car, walker(0, 3), walker(4, kind="dog")], 8, teacher=Teacher(SEES_NO_DOG))
    questions = MissQuestions(STAGE)
    guesses = []
    for each in (x for x in seen if not x.still):
        questions.see(each)
        if each.frame.time_s > 4 and (miss := questions.propose(each, eager=True, again=False)):
            guesses.append(miss[1])
    assert guesses == ["person"]
    assert STAGE.labels[0] != "person"


def test_a_beam_of_light_is_no_miss():
    class Beam:
        def paint(self, rgb, time_s):
            y, x = np.indices(rgb.shape[:2])
            glow = 60 * np.exp(-((x - 100 * time_s) ** 2 + (y - 180) ** 2) / 3000) * (time_s > 1)
            rgb += glow[..., None].astype(np.uint8)

    seen = watch([Beam()], 6)
    assert any(len(each.unexplained) for each in seen)
    assert not list(proposals(seen))


def test_what_it_reports_is_no_miss():
    assert not list(proposals(watch([walker(1)], 6)))
