"""The head with real engines and PostgreSQL, and a network that the test can cut."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest

from driftline.cluster import members, placer, unwatched
from driftline.cluster.head import ClusterSite
from driftline.cluster.job import ClusterJob
from driftline.cluster.links import UnreachableError
from driftline.cluster.messages import Setup
from driftline.domain.cameras import CameraState, Region
from driftline.domain.errors import CapacityError, SourceError
from driftline.domain.events import EventFilter, EventKind
from driftline.domain.layout import Layout, Zone
from driftline.domain.lessons import Lesson, LessonKind
from driftline.domain.relabelling import Relabelling
from driftline.domain.results import Status
from driftline.domain.samples import Answer
from driftline.engine.options import Options
from driftline.events import writer
from driftline.media.pictures import ArrayPicture
from driftline.storage.class_edits import relabel
from driftline.storage.version_renames import has_renames
from tests.support.engines import until
from tests.support.fleet import Fleet

SERVING = Options(serving=True)

pytestmark = pytest.mark.usefixtures("stated_admission")


def setup(store, options=SERVING, lease_s=600):
    return Setup(options, store.data_dir, store.database_url, lease_s)


@asynccontextmanager
async def site(store, *names, **settings):
    async with Fleet(*names) as fleet, ClusterSite(fleet, store, setup(store, **settings)) as head:
        await head.enlist()
        yield head, fleet


def status(head, name):
    return next(camera for camera in head.cameras() if camera.spec.name == name)


async def served(head, name):
    """Waits for one more frame of it, and returns its node."""
    before = status(head, name).frames[Status.ON_TIME]
    await until(lambda: status(head, name).frames[Status.ON_TIME] > before)
    return status(head, name).node


async def test_cameras_go_where_there_is_room_and_the_api_follows_them(store, bays):
    async with site(store, "a", "b") as (head, fleet):
        for name in ("north", "south"):
            await head.add_camera(bays(name, store))
        assert {await served(head, name) for name in ("north", "south")} == {"a", "b"}
        assert {partition.node for partition in head.partitions()} == {"a", "b"}
        with pytest.raises(CapacityError, match=r"No node has room.*fit at 2 fps"):
            await head.add_camera(bays("east", slo_ms=1))
        with pytest.raises(SourceError, match=r"No node can read /gone\.mp4"):
            await head.add_camera(replace(bays("east"), source="/gone.mp4"))

        # An answer that meets a break in the network still reaches its camera, in its turn.
        wire, heard = fleet.wire(status(head, "south").node), []
        wire.node._engine.running["south"].learning.learn_from = heard.extend
        wire.mishaps["learn_from"] = UnreachableError("It did not answer.")
        sample = store.samples.answered("south")[0]
        for label in ("free", None):
            await head.answer(sample.id, label and Answer(label))
        await until(lambda: len(heard) == 2)
        assert [each.answer and each.answer.label for each in heard] == ["free", None]

        await head.add_class("south", "occupancy", "coned off")
        assert "coned off" in status(head, "south").stages[0].classes
        await head.pin("south", "occupancy", True)
        assert [(m.camera, m.pinned) for m in await head.models()] == [
            ("north", False),
            ("south", True),
        ]
        await head.update_camera(bays("south", paused=True))
        assert status(head, "south").state is CameraState.PAUSED
        assert (await head.view("south", 64))[1].camera == "south"  # It keeps its last picture.
        await until(lambda: store.events.memory("north"))
        await head.remove_camera("north")
        assert sorted(node.cameras for node in head.nodes()) == [(), ("south",)]
    assert [spec.name for spec in store.cameras.list()] == ["south"]
    assert store.leases.sweep() == {}
    assert store.events.memory("north") == {}


async def test_a_webcam_reaches_its_node_and_a_picture_comes_back_on_demand(store, bays):
    pixels = np.random.default_rng(0).integers(0, 60, (240, 320, 3), np.uint8)
    pixels[:, 160:, 0] += 180
    webcam = replace(bays("desk", regions=(Region("seat", (0, 0, 99, 99)),)), source="browser")
    async with site(store, "a") as (head, _):
        await head.add_camera(webcam)
        frame, result = await until(
            lambda: head.push("desk", ArrayPicture(pixels)) or head.view("desk", 32)
        )
        small = await asyncio.to_thread(frame.picture.rgb, (32, 24))
    assert (result.width, result.height) == (320, 240)
    assert small[:, 20:, 0].mean() == pytest.approx(210, abs=5)
    assert small[:, :12, 0].mean() == pytest.approx(30, abs=5)


async def test_a_zone_leaves_a_camera_running_and_a_mask_holds_once_it_is_saved(store, bays):
    white = ArrayPicture(np.full((240, 320, 3), 200, np.uint8))
    left = ((0, 0), (0.5, 0), (0.5, 1), (0, 1))
    webcam = replace(bays("desk", regions=(Region("seat", (0, 0, 99, 99)),)), source="browser")
    async with site(store, "a") as (head, fleet):
        await head.add_camera(webcam)
        await until(lambda: head.push("desk", white) or head.latest_results())
        running = fleet.wire("a").node._engine.running
        camera = running["desk"]
        reader = camera.reader
        zoned = replace(webcam, layout=Layout((Zone("floor", left),)))
        await head.update_camera(zoned)
        assert (running["desk"], camera.spec) == (camera, zoned)
        assert (await head.latest_results())["desk"][1].camera == "desk"

        await head.update_camera(replace(webcam, layout=Layout(privacy=(left,))))
        frame, _ = await head.view("desk", 32) or await until(
            lambda: head.push("desk", white) or head.view("desk", 32)
        )
        assert (await asyncio.to_thread(frame.picture.rgb, (32, 24)))[:, :12].max() < 8
        assert await until(lambda: running["desk"].reader) is reader


async def test_a_node_that_is_cut_off_from_the_head_stops_before_another_begins(store, bays):
    store.cameras.save(bays("north", store))
    async with site(store, "a", "b", lease_s=4) as (head, fleet):
        first = await served(head, "north")
        zombie, (before,) = fleet.wire(first), await head.models()
        zombie.is_cut = True
        del fleet.listed[first]
        await until(lambda: status(head, "north").state is CameraState.OFFLINE)
        assert first in status(head, "north").error
        await until(lambda: status(head, "north").node not in (first, None))
        assert not zombie.node.lease.is_held
        await served(head, "north")
        (after,) = await head.models()
        assert (after.model, after.versions) == (before.model, before.versions)
        assert head.vitals().restarts["node"] >= 1


async def test_a_new_head_takes_over_running_nodes_unless_its_settings_differ(store, bays):
    async def crashed_head(options):
        head = await ClusterSite(fleet, store, setup(store, options)).__aenter__()
        await head.enlist()
        node = await served(head, "north")
        await until(lambda: len(head.nodes()[0].cameras) == len(head.cameras()))
        await head._tasks.cancel()
        await head._members._tasks.cancel()
        return head, fleet.wire(node).node._engine.running

    for name in ("north", "south"):
        store.cameras.save(bays(name, store))
    async with Fleet("a") as fleet:
        _, running = await crashed_head(SERVING)
        north = running["north"]
        store.cameras.remove("south")
        head, running = await crashed_head(SERVING)
        assert running == {"north": north}
        assert [node.cameras for node in head.nodes()] == [("north",)]
        _, running = await crashed_head(replace(SERVING, policy="frozen"))
        assert north.ended.is_set() and running["north"] is not north


async def test_a_node_that_joins_later_relieves_an_overloaded_one(store, bays, monkeypatch):
    monkeypatch.setattr(placer, "_RELIEVE_EVERY_S", 0.1)
    monkeypatch.setattr(placer, "_RETRY_S", 0.1)
    for name in ("north", "south"):
        store.cameras.save(bays(name, store))
    async with site(store) as (head, fleet):
        await until(lambda: "Start a Ray node" in (status(head, "north").error or ""))
        fleet.add("a")
        await until(lambda: fleet.wires)
        fleet.wire("a").mishaps["missing_file"] = RuntimeError("Placing has to outlive this.")
        assert await served(head, "north") == await served(head, "south") == "a"
        fleet.add("b", cores=2)
        await until(lambda: [node.state for node in head.nodes()] == ["up", "up"])
        assert status(head, "south").node == "a"
        fleet.wire("b").mishaps["advise"] = RuntimeError("And so does relieving.")
        counted = status(head, "south").frames[Status.ON_TIME]

        def has_moved():
            if camera := fleet.wire("a").node._engine.running.get("south"):
                camera.warning = "This machine cannot keep south on time."
            return status(head, "south").node == "b"

        used = {"a": 1.05, "b": 0.9}
        for name in used:
            admission = fleet.wire(name).node._engine.admission
            monkeypatch.setattr(admission, "utilisation", partial(used.get, name))
        await until(lambda: [node.headroom for node in head.nodes()] == [-0.05, 0.1])
        for _ in range(3):  # With so little more room, it is not worth the gap.
            assert not has_moved() and await served(head, "south") == "a"
        used["b"] = 0.5
        await until(has_moved)
        assert status(head, "south").frames[Status.ON_TIME] >= counted
        assert (await served(head, "north"), await served(head, "south")) == ("a", "b")


async def test_cameras_stop_with_the_database_and_come_back_with_it(
    store, bays, postgres, monkeypatch
):
    monkeypatch.setattr(members, "_RETRY_S", 1)
    store.cameras.save(bays("north", store))
    async with site(store, "a", lease_s=3) as (head, fleet):
        await served(head, "north")
        with postgres.stopped():
            await until(lambda: not fleet.wire("a").node.lease.is_held)
            await until(lambda: "database" in (status(head, "north").error or ""))
        await until(lambda: status(head, "north").state is CameraState.LIVE)


async def test_a_run_writes_each_frame_once_though_its_node_is_lost(store, bays, park, tmp_path):
    specs, results = [bays("north", store, fps=8), bays("south", store, fps=8)], []
    video = tmp_path / "north.mp4"
    async with Fleet("a", "b") as fleet, ClusterJob(fleet, store, setup(store, Options())) as job:
        await job.prepare(specs)
        assert [camera.node for camera in job.cameras()] in (["a", "b"], ["b", "a"])
        wire = fleet.wire(job.cameras()[0].node)

        def hear(_, result):
            results.append(result)
            if result.camera == "north" and not wire.is_cut:
                wire.is_cut = True
                store.leases.renew(wire.node.lease.node, -1)

        job.listen(hear)
        await job.begin({"north": video})
        await job.finished()
        assert [sum(report.status.frames.values()) for report in job.progress_reports()] == [12, 12]
    for spec in specs:
        own = [result for result in results if result.camera == spec.name]
        assert [result.frame for result in own] == list(range(12))
        assert [[o.attributes["occupancy"].label for o in r.objects] for r in own] == park.labels
    assert video.read_bytes()[4:8] == b"ftyp"


async def test_another_machine_cannot_share_sqlite(store):
    async with Fleet() as fleet:
        fleet.add("far", is_local=False)
        async with ClusterSite(fleet, store, replace(setup(store), database_url=None)) as head:
            await head.enlist()
            (node,) = head.nodes()
    assert (node.state, "--database-url" in node.error) == ("lost", True)


async def test_a_lesson_is_taught_and_renamed_across_nodes(store, bays):
    lesson = Lesson("occupancy", LessonKind.STATES, ("cone",))
    store.lessons.save(lesson, ["north", "south"])

    async def learned(name):
        models = [model for model in await head.models() if model.camera == name]
        return max((version.number for x in models for version in x.versions), default=0)

    async with site(store, "a", "b") as (head, _):
        await head.add_camera(bays("north", store, lessons=(lesson,)))
        await head.add_camera(bays("south", lessons=(lesson,)))
        assert {await served(head, name) for name in ("north", "south")} == {"a", "b"}
        first = await until(lambda: learned("south"))
        assert (await head.still("south")).result.camera == "south"

        await head.answer(store.samples.answered("north")[0].id, Answer("cone"))

        async def has_followed():
            return await learned("south") > first

        await until(has_followed)
        relabel(store, Relabelling(lesson, ("cone",), "blocked"), ["north", "south"], ())
        for spec in store.cameras.list():
            await head.update_camera(spec)
        assert status(head, "south").stages[0].classes == ("free", "occupied", "blocked")
        assert not has_renames(store, "south")


async def test_a_node_sends_the_results_of_a_camera_only_while_someone_listens(store, bays):
    async with site(store, "a") as (head, fleet):
        for name in ("north", "south"):
            await head.add_camera(bays(name, store))
        backlog, heard = fleet.wire("a").node._backlog, []
        assert await served(head, "north") and backlog.wanted == frozenset()
        stop = head.listen(lambda _, result: heard.append(result.camera), "south")
        await until(lambda: len(heard) > 1)
        assert (set(heard), backlog.wanted) == ({"south"}, {"south"})
        stop()
        await until(lambda: not backlog.wanted)


async def test_a_camera_is_let_go_only_once_what_it_remembers_is_stored(store, bays, monkeypatch):
    monkeypatch.setattr(writer.Pace, "wait_s", lambda *_: 600)
    async with site(store, "a") as (head, fleet):
        await head.add_camera(bays("north", store))
        node = fleet.wire("a").node
        await node._engine.drop("north")
        node._engine._events.writer.remember("north", {"regions": {}})
        await node.drop("north")
        assert store.events.memory("north") == {"regions": {}}


async def test_the_time_that_a_node_was_silent_counts_towards_its_cameras_report(
    store, bays, monkeypatch
):
    monkeypatch.setattr(unwatched, "_CHECK_EVERY_S", 0.01)
    monkeypatch.setattr(unwatched, "_PATIENCE_S", 0.05)
    remote = Mock(is_answering=False, moving=asyncio.Lock(), config=Mock(spec=["spec"]))
    remote.name, remote.config.spec = "north", bays("north")
    remote.status.return_value.error = "Engine 1 is not answering."
    looks = []

    async def sleep(_):
        looks.append(len(store.events.page(EventFilter())))
        if len(looks) == 10:
            remote.holder = None
        if len(looks) == 12:
            raise asyncio.CancelledError

    monkeypatch.setattr(unwatched, "asyncio", Mock(sleep=sleep))
    with pytest.raises(asyncio.CancelledError):
        await unwatched.report_unwatched({"north": remote}, store.events)
    assert looks == [0] * 10 + [1, 1]


async def test_a_camera_that_no_node_watches_is_reported_once_and_so_is_its_return(
    store, bays, monkeypatch
):
    def told():
        return [event.label for event in store.events.page(EventFilter(kinds=(EventKind.HEALTH,)))]

    monkeypatch.setattr(unwatched, "_PATIENCE_S", 0.1)
    monkeypatch.setattr(unwatched, "_CHECK_EVERY_S", 0.05)
    store.cameras.save(bays("north", store))
    store.cameras.save(bays("south", paused=True))
    async with site(store):
        await until(told)
    async with site(store) as (_, fleet):
        fleet.add("a")
        await until(lambda: "online" in told())
    assert told() == ["online", "offline"]
