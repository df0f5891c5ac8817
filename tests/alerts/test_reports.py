from dataclasses import replace

from driftline.alerts.reports import Recorded, Reporter
from driftline.domain.cameras import CameraSpec, CameraState, Region
from driftline.domain.frames import Frame
from driftline.domain.layout import Layout, Zone
from driftline.domain.results import Attribute, FoundObject, FrameResult, Standing, Status

LEFT = Zone("left", ((0, 0), (0.5, 0), (0.5, 1), (0, 1)))


async def live(site, pipeline, **settings):
    await site.add_camera(CameraSpec("gate", "sample", pipeline, paused=True, **settings))
    return replace(site.cameras()[0], state=CameraState.LIVE)


def values(report):
    return {"/".join(reading.path): value for reading, value in report.values.items()}


def frame(*xs, status=Status.ON_TIME, fault=None):
    truck = {"type": Attribute("truck", 0.9)}
    objects = tuple(FoundObject((x, 10, x + 10, 30), "vehicle", 0.9, x, truck) for x in xs)
    result = FrameResult("gate", 0, 0, status, 1, 100, 100, objects=objects)
    return Frame(0, 0, 0, None, fault=fault), result


async def test_a_zone_stays_occupied_through_a_missed_box_and_dropped_frames(site):
    camera, reporter = await live(site, "traffic", layout=Layout(zones=(LEFT,))), Reporter()
    first = values(reporter.report(camera, frame(10, 80), None))
    keys = "objects/vehicle", "objects/truck", "objects/car", "zones/left", "available"
    assert [first[key] for key in keys] == ["2", "2", "0", "1", "online"]
    assert first["today/zones/left"] is None
    later = [frame(80), *[frame(status=Status.DROPPED)] * 3, frame(80), frame(80)]
    counts = [values(reporter.report(camera, result, None))["zones/left"] for result in later]
    assert counts == ["1", "1", "1", "1", "1", "0"]


async def test_parked_and_doubted_objects_are_in_view_but_not_confirmed(site):
    camera = await live(site, "traffic", layout=Layout(zones=(LEFT,)))
    picture, result = frame(10, 20, 80)
    standings = Standing.SCENERY, Standing.UNCONFIRMED, Standing.CONFIRMED
    objects = [replace(o, standing=s) for o, s in zip(result.objects, standings, strict=True)]
    found = values(Reporter().report(camera, (picture, replace(result, objects=objects)), None))
    assert (found["objects/truck"], found["zones/left"]) == ("3", "2")
    assert (found["confirmed/objects/truck"], found["confirmed/zones/left"]) == ("1", "0")


async def test_a_covered_camera_has_a_problem_and_does_not_call_its_scene_empty(site):
    camera = await live(site, "traffic")
    clear, covered = (
        values(Reporter().report(camera, frame(fault=f), None)) for f in (None, "covered")
    )
    assert (clear["problem"], clear["available"]) == ("OFF", "online")
    assert (covered["problem"], covered["available"]) == ("ON", "offline")


async def test_regions_show_their_settled_states_and_how_many_are_free(site):
    regions = tuple(Region(name, (0, 0, 9, 9)) for name in "abc")
    camera = await live(site, "parking", regions=regions)
    recorded = Recorded(regions={"a": {"occupancy": "free"}, "b": {"occupancy": "occupied"}})
    found = values(Reporter().report(camera, None, recorded))
    assert [found[f"regions/{name}/occupancy"] for name in "abc"] == ["free", "occupied", "unknown"]
    assert found["totals/occupancy/free"] == "1"
