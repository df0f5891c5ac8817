"""Real engines that are killed, frozen and crashed."""

import json
import os
import signal
from contextlib import suppress

import av
import psutil

from driftline.cluster.local.site import local_job
from driftline.engine.options import Options
from driftline.storage.sqlite import FILE_NAME
from driftline.storage.store import Store
from tests.support.engines import until
from tests.support.two_engines import two_engines
from tests.support.waiting import eventually


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_site_outlasts_its_engines_and_they_end_with_it(data_dir, bays):
    with Store.open(data_dir) as store:
        for name in ("north", "south", "east", "west"):
            store.cameras.save(bays(name, store))
        label = store.samples.answered("north")[0].id
    with two_engines(data_dir, "--log-format", "json") as site:
        homes = {each["name"]: site.serves(each["name"]) for each in site.get("cameras")}
        assert sorted(homes.values()) == ["1", "1", "2", "2"]
        for engine in site.get("nodes"):
            process = psutil.Process(engine["pid"])
            assert not any(FILE_NAME in file.path for file in process.open_files())
            assert not any(end.laddr for end in process.net_connections("all"))
            assert process.cpu_affinity() == (engine["core_ids"] or site.process.cpu_affinity())
        victim = homes["north"]
        (spared,) = {"1", "2"} - {victim}
        spared_pid = site.engine(spared)["pid"]
        (neighbour,) = (x for x in homes if homes[x] == victim and x != "north")

        def models():
            return {(x["camera"], x["model"]) for x in site.get("models") if x["versions"]}

        eventually(lambda: len(models()) == len(homes))
        learned = models()
        for number, answer in ((signal.SIGSTOP, "free"), (signal.SIGKILL, "occupied")):
            pid = site.signal(victim, number)
            reply = site.client.put(f"/api/samples/{label}/label", json={"label": answer})
            assert reply.status_code == 200, reply.text
            eventually(lambda pid=pid: site.engine(victim)["pid"] not in (pid, None))
            assert not psutil.pid_exists(pid)
            eventually(lambda: len(site.engine(victim)["cameras"]) == 2)
            assert {name: site.serves(name) for name in homes} == homes
            assert site.get(f"samples/{label}")["label"] == answer
            assert models() == learned

        def crash_while_north_runs():
            if "north" in (engine := site.engine(victim))["cameras"]:
                with suppress(ProcessLookupError):
                    os.kill(
                        engine["pid"], signal.SIGUSR1
                    )  # As fatal as SIGSEGV, with no core file.
            return "left out" in (site.camera("north")["error"] or "")

        eventually(crash_while_north_runs)
        assert site.serves(neighbour) == victim
        assert site.engine(spared)["pid"] == spared_pid
        assert all(site.camera(x)["frames"]["dropped"] == 0 for x in homes if homes[x] == spared)
        lines = [line for line in site.log.read_text().splitlines() if line.startswith("{")]
        said = " ".join(json.loads(line)["message"] for line in lines)
        assert all(cause in said for cause in ("was frozen", "was killed", "crashed"))
        assert not any(word in said.lower() for word in ("node", "lease", "ray"))

        family = site.process.children(recursive=True)
        site.signal(spared, signal.SIGSTOP)
        site.process.kill()
        site.process.wait()
        eventually(lambda: all(map(has_ended, family)))
    Store.open(data_dir).close()


async def test_a_run_on_postgresql_writes_each_frame_once_though_an_engine_is_killed(
    store, bays, park, tmp_path
):
    specs = [bays(name, store, fps=4) for name in ("north", "south")]
    video = tmp_path / "north.mp4"
    results = []
    async with local_job(2, store, Options()) as job:
        await job.prepare(specs)
        homes = [camera.node for camera in job.cameras()]
        assert sorted(homes) == ["1", "2"]
        engine = psutil.Process(job._remotes["north"].member.state.pid)
        family = [engine.parent(), *engine.parent().children()]
        job.listen(lambda _, result: results.append(result))
        await job.begin({"north": video})
        await until(lambda: any(result.camera == "north" for result in results))
        engine.kill()
        await job.finished()
        assert [camera.node for camera in job.cameras()] == homes
    for spec in specs:
        own = [result for result in results if result.camera == spec.name]
        assert [result.frame for result in own] == list(range(12))
        assert [[o.attributes["occupancy"].label for o in r.objects] for r in own] == park.labels
    with av.open(str(video)) as file:
        assert sum(1 for _ in file.decode(video=0)) == 12
    assert all(map(has_ended, family))
