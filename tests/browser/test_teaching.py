"""A person teaches the sample camera from nothing. They know its truth, as one who looks does."""

import os
import subprocess
import sys
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from driftline.config.pipelines import load_pipeline
from driftline.domain.boxes import iou
from driftline.domain.cameras import CameraSpec
from driftline.inference.hub import fetch
from driftline.media.sample import depot
from driftline.media.sample.scene import SampleScene
from driftline.storage.store import Store
from tests.browser.conftest import TOKEN
from tests.browser.steps import button, go, open_camera
from tests.support.waiting import eventually

SEEDS = {"yard": 0, "lane": 1}
SCENES = {name: SampleScene(seed, "day", has_depot=True) for name, seed in SEEDS.items()}
MOST_VEHICLES = 15
LATER_VEHICLES = 10


@pytest.fixture(scope="module")
def server(namespace, data):
    """Gives the function that restarts it."""
    for stage in load_pipeline("traffic").stages:
        fetch(stage.model)
    with Store.open(data) as store:
        for name, seed in SEEDS.items():
            source = f"sample:day?depot=1&seed={seed}"
            spec = CameraSpec(name, source, "traffic", slo_ms=20_000, paused=name == "lane")
            store.cameras.save(spec)
    program = namespace.wrap("driftline", Path(sys.executable).parent)
    environment = os.environ | {"DRIFTLINE_TOKEN": TOKEN, "HF_HUB_OFFLINE": "1"}
    log = data.parent / "log"

    @contextmanager
    def serving():
        command = [program, "serve", "--data-dir", data]
        with (
            log.open("w") as out,
            subprocess.Popen(command, env=environment, stdout=out, stderr=out) as process,
        ):
            try:
                eventually(lambda: process.poll() is not None or "running" in log.read_text())
                assert "Looking for vehicle" in log.read_text(), log.read_text()
                yield
            finally:
                process.terminate()
        assert "Traceback" not in log.read_text(), log.read_text()

    def restart():
        running.close()
        running.enter_context(serving())

    with ExitStack() as running:
        restart()
        yield restart


def vehicles(camera, time_s):
    """Those that are wholly in the picture: track, box and class."""
    return [
        (vehicle.track, box, "ours" if vehicle.paint == depot.FLEET_PAINT else "visitor")
        for vehicle, box in SCENES[camera].place(time_s)
        if box[0] >= 0 and box[2] <= 640
    ]


def balloon(time_s):
    box = depot.balloon_box(time_s)
    return box if box[0] >= 0 and box[2] <= 640 else None


def gate(time_s):
    return "open" if depot.is_gate_open(time_s) else "closed"


class Teaching:
    """The open dialog, and the camera's time in the picture that it holds."""

    def __init__(self, page, camera):
        self.page = page
        self.dialog = page.get_by_role("dialog")
        open_camera(page, camera)
        self.take("Teach from this picture")

    def take(self, by="New picture"):
        with self.page.expect_response("**/pictures") as reply:
            button(self.page, by).click()
        picture = reply.value.json()
        self.time_s = picture["time"]
        self.page.wait_for_function(
            "(image) => document.querySelector('.teaching img')?.src === image",
            arg=picture["image"],
        )

    def drag(self, box):
        area = self.dialog.locator(".boxes").bounding_box()
        scale = area["width"] / 640
        self.page.mouse.move(area["x"] + box[0] * scale, area["y"] + box[1] * scale)
        self.page.mouse.down()
        self.page.mouse.move(area["x"] + box[2] * scale, area["y"] + box[3] * scale)
        self.page.mouse.up()

    def fill(self, **typed):
        for name, text in typed.items():
            self.dialog.locator(f"[name={name}]").fill(text)

    def choose(self, menu, option):
        self.dialog.get_by_role("combobox", name=menu).select_option(label=option)

    def send(self, by):
        with self.page.expect_response("**/examples") as reply:
            # A reported box is a button too, and may have the same name.
            button(self.dialog, by).and_(self.page.locator(":not(.box)")).click()
        assert reply.value.ok, reply.value.text()
        expect(self.dialog.locator("[aria-busy]")).to_have_count(0)
        return reply.value.json()["lesson"]

    def show(self, kind, name, box=None):
        button(self.dialog, kind).click()
        if box:
            self.drag(box)
        if kind == "A class":  # A young student may have taken the vehicle for a balloon.
            self.choose("Stage", "owner")
        return self.send(name)


def live(page, camera):
    """Its newest result."""
    page.wait_for_timeout(200)
    picture = page.api("POST", f"/api/cameras/{camera}/pictures", {})
    return picture["time"], picture["objects"]


def reported_at(objects, box):
    overlaps = [iou(np.array([x["box"]]), np.array([box], float))[0, 0] for x in objects]
    return objects[np.argmax(overlaps)] if overlaps and max(overlaps) >= 0.5 else None


def sees_all_three(page, camera):
    wanted = {"balloon", "ours", "visitor", "open", "closed"}

    def look():
        time_s, objects = live(page, camera)
        truths = [(box, name) for _, box, name in vehicles(camera, time_s)]
        for box, name in (*truths, (depot.GATE_BOX, gate(time_s)), (balloon(time_s), "balloon")):
            found = box and reported_at(objects, box)
            if found and name in (found["label"], *found["classes"].values()):
                wanted.discard(name)
        return not wanted

    eventually(lambda: page.api("GET", f"/api/cameras/{camera}")["size"])
    eventually(look)


def begin_lessons(teaching):
    while not balloon(teaching.time_s):
        teaching.take()
    button(teaching.dialog, "An object").click()
    teaching.drag(balloon(teaching.time_s))
    teaching.fill(name="balloon")
    teaching.send("Teach")

    _, box, owner = vehicles("yard", teaching.time_s)[0]
    button(teaching.dialog, "A class").click()
    teaching.drag(box)
    teaching.choose("Stage", "A new stage of my own…")
    teaching.fill(newStage="owner", name=owner, others="ours, visitor")
    teaching.send("Teach")

    state = gate(teaching.time_s)
    button(teaching.dialog, "A region’s state").click()
    teaching.drag(depot.GATE_BOX)
    teaching.fill(newRegion="gate", name=state, others="open, closed")
    teaching.send("Teach")
    missing = "closed" if state == "open" else "open"
    expect(teaching.dialog.get_by_role("status")).to_contain_text(f"No example of {missing} yet.")


def finish_lessons(teaching):
    """Until each has enough, and the vehicles are used up. Returns the tracks that it showed."""
    shown = Counter()
    lacking = {"balloon", "owner", "gate"}
    while lacking or shown["ours"] + shown["visitor"] < MOST_VEHICLES - 1:
        teaching.page.wait_for_timeout(500)
        teaching.take()
        time_s = teaching.time_s
        lessons = []
        if "balloon" in lacking and balloon(time_s):
            lessons.append(teaching.show("An object", "balloon", balloon(time_s)))
        if "gate" in lacking and shown[gate(time_s)] < 3:
            shown[gate(time_s)] += 1
            lessons.append(teaching.show("A region’s state", gate(time_s)))
        for track, box, owner in vehicles("yard", time_s):
            if not shown[track] and shown[owner] < (MOST_VEHICLES - 1) // 2:
                shown.update((track, owner))
                lessons.append(teaching.show("A class", owner, box))
        lacking -= {lesson["name"] for lesson in lessons if lesson["enough"]}
    expect(teaching.dialog.get_by_role("status")).to_contain_text("Enough examples.")
    expect(teaching.dialog.get_by_role("status")).to_contain_text("None at night yet.")
    button(teaching.dialog, "Close").click()
    return {key for key in shown if isinstance(key, int)}


def share_right(page, taught):
    """Of vehicles that it was never shown, by the class that each was given most often."""
    votes = defaultdict(Counter)

    def look():
        time_s, objects = live(page, "yard")
        for track, box, owner in vehicles("yard", time_s):
            if track not in taught and (found := reported_at(objects, box)):
                votes[track][found["classes"].get("owner") == owner] += 1
        return sum(vote.total() >= 3 for vote in votes.values()) >= LATER_VEHICLES

    eventually(look)
    return np.mean([vote[True] > vote[False] for vote in votes.values()])


def test_an_object_a_colour_and_a_gate_are_taught_and_found_again(page, server):
    teaching = Teaching(page, "yard")
    begin_lessons(teaching)
    taught = finish_lessons(teaching)
    lessons = {lesson["name"]: lesson for lesson in page.api("GET", "/api/lessons")}
    assert sum(each["examples"] for each in lessons["owner"]["classes"]) <= MOST_VEHICLES
    assert share_right(page, taught) >= 0.9
    sees_all_three(page, "yard")

    go(page, "Events")
    for text in ("A balloon appeared", "gate is now open", "ours"):
        expect(page.locator(".event").get_by_text(text, exact=True).first).to_be_visible()

    page.goto("about:blank")
    server()
    page.goto("/")
    sees_all_three(page, "yard")

    page.api("PATCH", "/api/cameras/yard", {"paused": True})
    go(page, "Lessons")
    for name in ("balloon", "owner"):
        card = page.locator(f"section[data-key={name}]")
        with page.expect_response(f"**/lane/lessons/{name}"):
            card.get_by_label("lane").click()
    page.api("PATCH", "/api/cameras/lane", {"paused": False})
    teaching = Teaching(page, "lane")
    button(teaching.dialog, "A region’s state").click()
    teaching.drag(depot.GATE_BOX)
    teaching.fill(newRegion="door")
    teaching.choose("Its states", "Those of gate")
    teaching.send(gate(teaching.time_s))
    sees_all_three(page, "lane")
