from contextlib import nullcontext

import numpy as np
import torch

from driftline.inference import student_runner
from driftline.inference.cuda.card import card_of
from driftline.inference.student_compiler import StudentCompiler
from driftline.inference.student_runner import detect_together
from driftline.inference.training import muon
from driftline.inference.training.student_trainer import StudentTrainer
from tests.support.random_students import assert_as_alone, batches, random_student, views


def test_students_of_any_weights_labels_and_size_find_together_what_each_does_alone(stand_in):
    students = [random_student(0), random_student(1, 3), random_student(2, size=(48, 80))]
    students += [random_student(3), students[0], random_student(4, 3)]
    for place in (nullcontext(), stand_in[0].enter()):
        with place:
            assert_as_alone(detect_together(students, *views(students)), students)
    assert card_of(stand_in[0].gpu).memory.figures().misses == 5
    assert detect_together([], [], []) == []


def test_a_student_in_a_partition_is_never_compiled_for_the_cpu(stand_in):
    compiler = StudentCompiler()
    student = compiler.compile(random_student(0).weights, (96, 64), for_gpu=True)
    (picture,), (background,) = views([student])
    with stand_in[0].enter():
        assert_as_alone([student.detect(picture, background)], [student])
    assert compiler.backend is None


def test_a_batch_of_students_that_does_not_fit_is_halved(stand_in, monkeypatch):
    maps_of, passes = student_runner.maps_of, []

    def cramped(students, *rest):
        if len(students) > 2:
            raise torch.OutOfMemoryError
        passes.append(len(students))
        return maps_of(students, *rest)

    monkeypatch.setattr(student_runner, "maps_of", cramped)
    students = [random_student(seed) for seed in range(4)]
    with stand_in[0].enter():
        assert_as_alone(detect_together(students, *views(students)), students)
    assert passes == [2, 2]


def test_training_gives_the_same_weights_wherever_its_steps_run(stand_in):
    staying, moving = StudentTrainer(1, None), StudentTrainer(1, None)
    for batch, partition in zip(batches(4), [*stand_in, None, stand_in[0]], strict=True):
        with partition.enter() if partition else nullcontext():
            loss = moving.step(batch)
        assert staying.step(batch) == loss
    torch.testing.assert_close(moving.snapshot(), staying.snapshot(), rtol=0, atol=0)


def test_learning_goes_on_after_memory_runs_out_in_the_middle_of_a_step(
    stand_in, monkeypatch, caplog
):
    def full_once(update):
        monkeypatch.undo()
        raise torch.OutOfMemoryError

    monkeypatch.setattr(muon, "_orthogonalise", full_once)
    trainer = StudentTrainer(1, None)
    with stand_in[0].enter():
        losses = [trainer.step(batch) for batch in batches(25)]
    assert "Training on the CPU" in caplog.text
    assert np.mean(losses[-5:]) < 0.7 * np.mean(losses[:5])
