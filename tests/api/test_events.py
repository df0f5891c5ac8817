import csv
import io
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from driftline.api.local_time import edges
from driftline.domain.events import EventKind
from driftline.media.pictures import decode_jpeg, encode_jpeg
from driftline.media.sample.scene import SampleScene
from driftline.storage.blobs import new_key
from tests.support.damage import UNREADABLE, harm_blob
from tests.support.events import NOON, event

ZONE = {"name": "yard", "points": [[0, 0], [1, 0], [1, 1]], "labels": [], "dwell_s": None}


@pytest.fixture(scope="module")
def jpeg():
    return encode_jpeg(SampleScene(condition="day").render(10).rgb)


@pytest.fixture
def camera(add_camera):
    return add_camera(pipeline="surveillance")


@pytest.fixture
def raise_event(server, camera, jpeg):
    def save(*args, **changes):
        key = new_key("events", ".jpg")
        one = event(*args, camera=camera["name"], snapshot_key=key, **changes)
        server.store.events.save([one], snapshots={key: jpeg})
        return f"/api/events/{one.id}"

    return save


def ask(client, camera, route="", **params):
    reply = client.get(f"/api/events{route}", params={"camera": camera["name"], **params})
    assert reply.status_code == 200, reply.text
    return reply


def test_a_change_that_omits_the_layout_keeps_it(admin, add_camera):
    path = add_camera(layout={"zones": [ZONE]})["path"]
    assert admin.patch(path, json={"fps": 2}).json()["layout"]["zones"] == [ZONE]
    refusal = admin.patch(path, json={"layout": {"zones": [ZONE, ZONE]}})
    assert (refusal.status_code, "Rename one" in refusal.json()["detail"]) == (422, True)
    assert admin.patch(path, json={"layout": {}}).json()["layout"]["zones"] == []


def test_the_list_is_filtered_and_paged(viewer, camera, raise_event):
    for second, what in enumerate(["car", "truck", "person", "truck", "bus"]):
        raise_event(NOON + second / 3, what)
    first = ask(viewer, camera, label=["truck", "person"], limit=2).json()
    assert [one["what"] for one in first["events"]] == ["truck", "person"]
    last = ask(viewer, camera, label=["truck", "person"], limit=2, before=first["next"]).json()
    assert ([one["text"] for one in last["events"]], last["next"]) == (["A truck appeared"], None)
    labels = ask(viewer, camera, "/filters").json()["labels"]
    assert labels == ["bus", "car", "person", "truck", "vehicle"]


def test_unconfirmed_events_are_listed_and_exported_but_not_counted(viewer, camera, raise_event):
    raise_event(NOON, "car", guesses=("type",))
    raise_event(NOON + 1, "person", confirmed=False)

    def listed(**params):
        events = ask(viewer, camera, **params).json()["events"]
        return [(one["what"], one["confirmed"], one["guesses"]) for one in events]

    person, car = ("person", False, []), ("car", True, ["type"])
    assert listed() == [person, car]
    assert (listed(confirmed=True), listed(confirmed=False)) == ([car], [person])
    totals = ask(viewer, camera, "/totals", since=NOON, until=NOON + 900).json()["totals"]
    assert [total["what"] for total in totals] == ["car"]
    rows = csv.reader(io.StringIO(ask(viewer, camera, "/export").text))
    assert [row[-1] for row in rows] == ["confirmed", "no", "yes"]


def test_counts_follow_the_viewers_clock(viewer, camera, raise_event):
    for minute in (10, 20, 70):
        raise_event(NOON + minute * 60)
    span = {"since": NOON + 60, "until": NOON + 7200}
    assert ask(viewer, camera, "/counts", **span).json() == {
        "starts": [NOON, NOON + 3600],
        "series": [{"key": {"what": "car"}, "counts": [2, 1], "total": 3}],
        "removed": 0,
    }
    nepal = ask(viewer, camera, "/counts", tz="Asia/Katmandu", by=["kind", "place"], **span).json()
    assert nepal["starts"][0] == NOON - 2700
    assert nepal["series"] == [
        {"key": {"kind": "object", "place": None}, "counts": [1, 2, 0], "total": 3}
    ]
    raise_event(time.time(), "person")
    today = ask(viewer, camera, "/totals", tz="Pacific/Auckland", label="person").json()
    assert [(total["what"], total["count"]) for total in today["totals"]] == [("person", 1)]


@pytest.mark.parametrize(("day", "hours"), [((2027, 3, 28), 23), ((2027, 10, 31), 25)])
def test_a_day_on_which_the_clocks_change_has_all_its_hours(day, hours):
    paris = ZoneInfo("Europe/Paris")
    noon = datetime(*day, 12, tzinfo=paris).timestamp()
    start, end = edges("day", noon, noon, paris)
    assert edges("hour", start, end, paris) == list(range(start, start + hours * 3600 + 1, 3600))


def test_an_export_has_local_times_and_no_formulas(viewer, camera, raise_event):
    raise_event(kind=EventKind.ZONE, place='=HYPERLINK("x"), ü')
    text = ask(viewer, camera, "/export", tz="Europe/Paris").content.decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["time"], row["utc_offset"]) == ("2027-01-15 13:00:00", "UTC+0100")
    assert row["place"] == '\'=HYPERLINK("x"), ü'


@pytest.mark.parametrize("box", [(0.2, 0.3, 0.4, 0.6), (0, 0, 1, 1), (1, 1, 1, 1), None])
def test_a_snapshot_comes_whole_or_as_a_thumbnail(viewer, raise_event, jpeg, box):
    address = viewer.get(raise_event(box=box)).json()["snapshot"]
    whole = viewer.get(address)
    assert (whole.content, "max-age" in whole.headers["cache-control"]) == (jpeg, True)
    assert decode_jpeg(viewer.get(f"{address}&crop=true").content).shape == (180, 240, 3)


@pytest.mark.parametrize("how", UNREADABLE)
def test_an_event_with_a_damaged_snapshot_is_kept_and_can_be_corrected(
    server, admin, raise_event, how
):
    path = raise_event()
    key = server.store.events.as_raised(path.rpartition("/")[2]).snapshot_key
    harm_blob(server.store.blobs, key, how)
    for route in ("/snapshot", "/snapshot?crop=true"):
        assert admin.get(path + route).status_code == 404
    assert admin.put(f"{path}/correction", json={"label": "bus"}).json()["text"] == "A bus appeared"


def test_this_is_wrong_becomes_a_label_and_corrects_the_counts(
    server, admin, viewer, camera, raise_event, jpeg
):
    def counted():
        found = ask(admin, camera, "/totals", since=NOON, until=NOON + 1).json()["totals"]
        return {total["what"]: total["count"] for total in found}

    def labels():
        answered = server.store.samples.answered(camera["name"])
        return [(sample.question.stage, sample.answer.label) for sample in answered]

    path = raise_event()
    assert viewer.get(path).json()["choices"] == ["truck", "bus", "person", "not an object"]
    path += "/correction"
    assert viewer.put(path, json={"label": "bus"}).status_code == 403
    assert "Did you mean 'truck'" in admin.put(path, json={"label": "truk"}).json()["detail"]

    assert admin.put(path, json={"label": "bus"}).json()["text"] == "A bus appeared"
    assert (counted(), labels()) == ({"bus": 1}, [("type", "bus")])
    question = server.store.samples.answered(camera["name"])[0].question
    assert server.store.blobs.get(question.image_key) == jpeg
    assert question.box[2] == pytest.approx(0.4 * question.width)

    assert admin.put(path, json={"label": "person"}).json()["label"] == "person"
    assert (counted(), labels()) == ({"person": 1}, [("detect", "person")])
    assert admin.put(path, json={"label": "not an object"}).json()["dismissed"]
    assert (counted(), labels()) == ({}, [("type", "not an object")])
    assert admin.delete(path).json()["correction"] is None
    assert (counted(), labels()) == ({"car": 1}, [])
    assert server.store.samples.queue(camera["name"]) == []


@pytest.mark.parametrize(
    ("route", "status", "cause"),
    [
        ("?before=nan_x", 422, "`next`"),
        ("?since=5&until=1", 422, "Swap"),
        ("?since=nan", 422, "since"),
        ("?kind=bird", 422, "kind"),
        ("?label=%00", 422, "label"),
        ("/counts?tz=../../etc/passwd", 422, "time zone"),
        ("/totals?tz=Europe", 422, "time zone"),
        ("/counts?since=0", 422, "step=day"),
        ("/nothing", 404, "no such event"),
        ("/nothing/snapshot", 404, "no such event"),
    ],
)
def test_a_bad_request_is_told_why(viewer, route, status, cause):
    reply = viewer.get(f"/api/events{route}")
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)


def test_an_event_from_a_clock_that_ran_ahead_heads_no_recent_list(viewer, camera, raise_event):
    now = time.time()
    raise_event(now, "car")
    raise_event(now + 2 * 365 * 86400, "bus")

    def listed(**params):
        return [one["what"] for one in ask(viewer, camera, **params).json()["events"]]

    assert (listed(since=now - 60), listed()) == (["car"], ["bus", "car"])
    assert "A bus" not in ask(viewer, camera, "/export", since=now - 60).text
