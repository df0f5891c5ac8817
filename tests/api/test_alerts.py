import pytest

from tests.support.alerts import event
from tests.support.receiver import SECRET, Receiver
from tests.support.served import metric
from tests.support.waiting import eventually

NAME, PATH = 'a/b "ü"', "/api/destinations/a%2Fb%20%22%C3%BC%22"


@pytest.fixture
def receiver(admin):
    with Receiver() as started:
        secrets = {"username": "me", "password": "hush", "headers": {"X-Key": "hush"}}
        body = {"name": NAME, "cameras": ["nowhere"], **started.settings, **secrets}
        assert admin.post("/api/destinations", json=body).status_code == 201
        yield started
    assert admin.delete(PATH).status_code == 204


def status(client):
    return client.get("/api/destinations").json()[0]["status"]


def test_secrets_are_kept_through_a_change_and_never_returned(admin, viewer, receiver):
    changed = admin.patch(PATH, json={"cooldown_s": 30, "labels": ["truck"]})
    assert (changed.json()["cooldown_s"], changed.json()["labels"]) == (30, ["truck"])
    assert changed.json()["address"] == f"http://127.0.0.1:{receiver.port}/***"
    tried = admin.post(f"{PATH}/test")
    (request,) = receiver.taken
    assert tried.json()["ok"] and request.is_signed
    assert (request.data["kind"], request.headers["x-key"]) == ("test", "hush")
    refused = admin.patch(PATH, json={"secret": "hush"})
    assert refused.status_code == 422
    for reply in (changed, tried, refused, viewer.get("/api/destinations"), viewer.get("/metrics")):
        assert "hush" not in reply.text and SECRET not in reply.text


def test_a_new_one_waits_for_confirmation_and_a_change_keeps_what_it_omits(admin, receiver):
    def rules(body):
        changed = admin.patch(PATH, json=body).json()
        return [changed[key] for key in ("confirmed_only", "min_score", "min_size", "max_size")]

    assert rules({"cooldown_s": 1}) == [True, 0, 0, 1]
    rules({"confirmed_only": False, "min_score": 0.8, "min_size": 0.01, "max_size": 0.5})
    assert rules({"cooldown_s": 2}) == [False, 0.8, 0.01, 0.5]
    assert admin.patch(PATH, json={"min_size": 0.6}).status_code == 422


def test_a_viewer_changes_and_sends_nothing_and_a_name_is_taken_once(admin, viewer, receiver):
    body = {"name": NAME, **receiver.settings}
    assert viewer.post(f"{PATH}/test").status_code == viewer.delete(PATH).status_code == 403
    assert viewer.post("/api/destination-test", json=body).status_code == 403
    assert admin.post("/api/destinations", json=body).status_code == 409
    assert admin.patch("/api/destinations/absent", json={}).status_code == 404


def test_a_form_is_tested_without_saving_it(admin):
    with Receiver() as receiver:
        receiver.reply = lambda _: 401
        tried = admin.post(
            "/api/destination-test", json={"name": "new", **receiver.settings}
        ).json()
    assert not tried["ok"] and "Check the signing secret" in tried["message"]
    assert admin.get("/api/destinations").json() == []


def test_a_backlog_is_shown_with_its_cause_and_can_be_discarded(server, admin, receiver):
    receiver.reply = lambda _: 503
    server.store.events.save([event("nowhere"), event("nowhere")])
    eventually(lambda: (status(admin)["state"], status(admin)["backlog"]) == ("retrying", 2))
    assert "503" in status(admin)["last_error"]
    assert metric(admin, "driftline_outbox_backlog{") == 2
    assert metric(admin, "driftline_outbox_oldest_seconds{") > 0
    assert metric(admin, "driftline_delivery_failures_total{") >= 1
    assert metric(admin, 'driftline_storage_state{state="failing"}') == 0
    assert metric(admin, "driftline_storage_state{") == 1
    assert admin.delete(f"{PATH}/backlog").status_code == 204
    assert (status(admin)["backlog"], status(admin)["dropped"]) == (0, 2)
    assert metric(admin, "driftline_deliveries_total{") == 2


def test_an_edit_from_a_stale_form_is_refused(admin, receiver):
    admin.patch(PATH, json={"hours": "22:00-06:00"})
    assert admin.patch(PATH, json={"hours": [], "based_on": {"hours": []}}).status_code == 409
    changed = admin.patch(PATH, json={"cooldown_s": 5, "based_on": {"cooldown_s": 0}}).json()
    assert (changed["cooldown_s"], changed["hours"][0]["start"]) == (5, "22:00")
    assert changed["warnings"][0].startswith("There is no camera named 'nowhere'.")


def test_an_admin_arms_the_site_and_gives_its_address_and_clock(server, admin, viewer):
    given = {"public_url": "HTTP://Cameras.test:81/#/alerts", "time_zone": "america/new york"}
    assert viewer.patch("/api/site", json={"armed": False}).status_code == 403
    admin.patch("/api/site", json=given | {"armed": False})
    shown = viewer.get("/api/site").json()
    assert shown.pop("disarmed_at") == server.store.site_settings.read().disarmed_at
    assert [*shown.values()] == ["http://cameras.test:81", "America/New_York", False]
    for body in ({"time_zone": "Mars"}, {"public_url": "cameras.test"}):
        assert admin.patch("/api/site", json=body).status_code == 422
    stale = {"time_zone": "UTC", "based_on": {"time_zone": None}}
    assert admin.patch("/api/site", json=stale).status_code == 409
    cleared = admin.patch("/api/site", json={"public_url": "", "time_zone": "", "armed": True})
    assert [*cleared.json().values()] == [None, None, True, None]
