"""Times failover on real Ray nodes: `python -m tests.cluster.failover_times [ROUNDS]`.

Two sample cameras on the `traffic` pipeline learn until they are live. Then the node with the most
cameras is killed and frozen in turn. The clock runs from the signal until the API shows each of its
cameras live on the other node, with a further frame on time and the same models.
"""

import json
import sys
import tempfile
import time

import driftline  # noqa: F401  Switches telemetry off.
from driftline.benchmarks.hardware import hardware
from tests.support.postgres import Postgres
from tests.support.ray_cluster import LIMIT_S, RayCluster
from tests.support.ray_site import RaySite
from tests.support.waiting import eventually


def models(site):
    return {(each["camera"], each["stage"]): each["model"] for each in site.get("models")}


def fail_over(ray, site, how):
    spare, victim = sorted("ab", key=lambda name: len(site.node(name)["cameras"]))
    cameras, before = site.node(victim)["cameras"], models(site)
    began_s = time.monotonic()
    (ray.kill if how == "killed" else ray.freeze)(victim)
    for camera in cameras:
        site.serves(camera, spare)
    took_s = time.monotonic() - began_s
    assert models(site) == before
    (ray.add_node if how == "killed" else ray.thaw)(victim)
    eventually(lambda: site.node(victim)["state"] == "up", LIMIT_S)
    return {"node": how, "cameras": len(cameras), "seconds": round(took_s, 1)}


def main(rounds="2"):
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as postgres,
        RayCluster() as ray,
        ray.client() as client,
    ):
        for name in "ab":
            ray.add_node(name)
        for name in "ab":
            ray.wait_for(name)
        stored = "--data-dir", folder, "--database-url", postgres.database()
        site = RaySite(ray, client, ("sample:day", "sample:day", *stored))
        site.start()
        eventually(lambda: {each["state"] for each in site.get("cameras")} == {"live"}, LIMIT_S)
        print(hardware(), flush=True)
        for how in ("killed", "frozen") * int(rounds):
            print(json.dumps(fail_over(ray, site, how)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
