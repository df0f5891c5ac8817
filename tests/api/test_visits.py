from driftline.domain.events import EventKind
from tests.support.events import NOON, event


def test_visits_are_paged_counted_and_marked_by_an_admin_alone(server, admin, viewer, add_camera):
    def listed(**params):
        return viewer.get("/api/visits", params={"camera": name, **params}).json()

    name = add_camera()["name"]
    first, second = (event(NOON + at, "person", camera=name) for at in (0, 100))
    entered = event(NOON + 5, "person", camera=name, kind=EventKind.ZONE, place="yard")
    server.store.events.save([first, entered, second])
    page = listed(limit=1)
    assert ([each["id"] for each in page["visits"]], page["total"]) == ([second.id], 2)
    older = listed(limit=1, before=page["next"])
    [card] = older["visits"]
    assert (card["who"], card["places"], older["next"]) == ({"person": 2}, ["yard"], None)
    assert listed(limit=0) == {"visits": [], "next": None, "total": 2, "unreviewed": 2}
    detail = viewer.get(f"/api/visits/{first.id}").json()
    assert [each["visit"] for each in detail["events"]] == [first.id] * 2

    seen = {"visits": [{"id": first.id, "last_at": NOON}, {"id": second.id}, {"id": "gone"}]}
    assert viewer.post("/api/visits/review", json=seen).status_code == 403
    assert admin.post("/api/visits/review", json=seen).json() == {"marked": [second.id]}
    assert [each["id"] for each in listed(reviewed=False)["visits"]] == [first.id]
    assert viewer.get("/api/visits/gone").status_code == 404
