"""What a camera's detector keeps of people's answers, and what they may cost it."""

from dataclasses import replace

import numpy as np
import pytest

from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.examples import FrameExample
from driftline.adaptation.replay import Replay
from driftline.config.pipelines import load_pipeline
from driftline.domain.pipeline import ObjectSpec
from driftline.domain.samples import Answer, MarkedBox, Sample
from driftline.execution.memory_budget import MemoryBudget
from driftline.inference.student import StudentNet, net_from
from driftline.learning.answer_pictures import AnswerPictures
from driftline.learning.frame_answers import FrameAnswers
from driftline.learning.replay_store import ReplayStore
from driftline.learning.slack import Slack
from driftline.learning.student_judge import StudentJudge
from driftline.learning.student_rounds import Candidate
from driftline.media.pictures import encode_jpeg
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.folder_blobs import FolderBlobStore
from driftline.storage.health import Health
from tests.support.labelled import boxes_at, labels_of
from tests.support.questions import question
from tests.support.random_students import detect_with

TRAFFIC = load_pipeline("traffic").detect
STAGE = replace(TRAFFIC, objects=(*TRAFFIC.objects, ObjectSpec("bin", (), 0.5)))
BOX = (10.0, 20.0, 50.0, 60.0)
PICTURE = np.random.default_rng(0).integers(0, 255, (64, 96, 3), np.uint8)


@pytest.fixture
def slack():
    slack = Slack(None, "gate", in_lockstep=False)
    slack.starting = True
    return slack


@pytest.fixture
def answers(tmp_path, slack):
    blobs = FolderBlobStore(tmp_path, Health())
    blobs.put(question().image_key, encode_jpeg(PICTURE))
    return FrameAnswers("gate", STAGE, AnswerPictures(blobs), ConditionBank(), slack)


def of_class(number, name):
    return Sample(number, question(boxes=(MarkedBox(BOX, "vehicle"),)), Answer(name))


def of_box(number, label):
    return Sample(number, question(stage="detect", guess=label), Answer(label))


@pytest.mark.parametrize("at_once", [True, False])
async def test_a_lesson_and_a_corrected_class_outlast_many_later_answers(answers, at_once):
    first = [of_box(1, "bin"), of_class(2, "truck")]
    later = [of_box(n, "vehicle") for n in range(3, 210)]
    later += [of_class(n, "car") for n in range(210, 280)]
    for samples in [first + later] if at_once else [first, later]:
        await answers.read(samples)
    assert {1, 2} <= answers.by_sample.keys()
    assert len(answers.by_sample) == 2 + 200 + 60


@pytest.fixture
async def store(tmp_path):
    disk = DiskQueue(Health())
    replay = Replay(np.random.default_rng(0))
    memory = MemoryBudget(2**30)
    blobs = FolderBlobStore(tmp_path, Health())
    store = ReplayStore(blobs, disk, memory, None, 1, "gate", STAGE, replay)
    await store.open()
    yield store
    await disk.close()


def student(bias):
    """With a high bias it finds vehicles all over any picture, and with a low one none."""
    weights = StudentNet(2).state_dict()
    weights["head.bias"][:2] = -20
    weights["head.bias"][0] = bias
    return weights


@pytest.mark.parametrize("has_forgotten", [False, True])
async def test_a_new_object_must_not_cost_the_teachers(answers, slack, store, has_forgotten):
    serving = student(5)
    frame = FrameExample.of(PICTURE, PICTURE, labels_of(boxes_at()))
    found = detect_with(net_from(serving), *frame.pixels())
    store.replay.examples = [replace(frame, labels=labels_of(found)) for _ in range(16)]
    await answers.read([of_box(1, "bin")])
    candidate = Candidate(student(-20) if has_forgotten else serving, 0.0, frozenset(), 400, 1, 1)
    verdict, _ = await StudentJudge(STAGE, answers, slack).judge(candidate, serving, store, 1)
    assert verdict.promote is not has_forgotten
