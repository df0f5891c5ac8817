import json
import re
from dataclasses import replace

import psutil
import pytest

from driftline.alerts import mqtt_link
from driftline.alerts.service import Alerts
from driftline.config.destinations import DestinationChange
from driftline.domain.cameras import CameraSpec
from driftline.domain.layout import Layout, Line, Zone
from driftline.outputs import mqtt
from driftline.outputs.delivery import DeliveryError
from tests.support.alerts import destination, event
from tests.support.engines import until
from tests.support.mosquitto import STRANGER

LAYOUT = Layout(
    zones=(Zone("yard", ((0, 0), (1, 0), (1, 1))),), lines=(Line("door", (0.5, 0), (0.5, 1)),)
)


@pytest.fixture
def home(broker, prefix):
    return destination(
        "home", **broker.settings, topic_prefix=prefix, discovery_prefix=f"ha-{prefix}"
    )


@pytest.fixture
def heard(broker, prefix):
    with broker.subscriber(f"{prefix}/#", f"ha-{prefix}/#") as subscriber:
        yield subscriber


def camera(name="gate", layout=LAYOUT):
    return CameraSpec(name, "sample", "traffic", paused=True, layout=layout)


def entities(broker, prefix):
    return {
        (config["device"]["name"], topic.split("/")[1], config["name"]): config | {"topic": topic}
        for topic, payload in broker.retained(f"ha-{prefix}/+/+/+/config").items()
        for config in [json.loads(payload)]
    }


def is_online(heard, prefix):
    return heard.last(f"{prefix}/available") == b"online"


def pictured(store, jpeg, **fields):
    sent = event(snapshot_key="events/a.jpg", **fields)
    return store.events.save([sent], snapshots={sent.snapshot_key: jpeg})[0]


async def test_a_camera_is_a_device_whose_entities_follow_its_events(
    site, store, broker, home, heard, prefix
):
    await site.add_camera(camera())
    async with Alerts(site, store) as alerts:
        await alerts.add(home)
        await until(lambda: is_online(heard, prefix))
        found = {key[1:]: config for key, config in entities(broker, prefix).items()}

        def shown(platform, name):
            config = found[platform, name]
            return heard.last(config.get("state_topic") or config["image_topic"])

        truck = pictured(store, b"jpeg", attributes={"type": "truck"})
        store.events.save([event(kind="line", place="door", direction="in")])
        await until(lambda: shown("sensor", "Door in today") == b"1")
        await until(lambda: len(heard.payloads(f"{prefix}/gate/event")) == 2)
        counts = [shown("sensor", f"{name} today") for name in ("Vehicle", "Truck", "Car")]
        assert counts == [b"1", b"1", b"0"]
        assert (shown("sensor", "State"), shown("binary_sensor", "Problem")) == (b"paused", b"OFF")
        assert shown("image", "Last snapshot") == b"jpeg"
        assert json.loads(shown("event", "Event"))["event_type"] == "line"
        assert heard.events(prefix)[0]["id"] == truck.id
        needs = found["binary_sensor", "Yard occupancy"]["availability"]
        assert [heard.last(each["topic"]) for each in needs] == [b"online", b"offline"]
    await until(lambda: heard.last(f"{prefix}/available") == b"offline")
    assert {message.qos for message in heard.messages} == {1}
    assert not any(
        topic.endswith(("/event", "/events")) for topic in broker.retained(f"{prefix}/#")
    )


async def test_occupancy_follows_confirmed_objects_unless_that_is_turned_off(
    site, store, broker, home, heard, prefix
):
    def followed():
        found = entities(broker, prefix)
        yard = (
            found["gate", "binary_sensor", "Yard occupancy"],
            found["gate", "sensor", "Yard count"],
        )
        return [(each["unique_id"], each["state_topic"].removeprefix(prefix)) for each in yard]

    await site.add_camera(camera())
    async with Alerts(site, store) as alerts:
        await alerts.add(home)
        await until(lambda: is_online(heard, prefix))
        (occupancy, followed_first), count = followed()
        assert (followed_first, count[1]) == ("/gate/confirmed/zones/yard", "/gate/zones/yard")
        assert heard.last(prefix + followed_first) == b"0"
        await alerts.change("home", DestinationChange(confirmed_only=False).applied_to)
        await until(lambda: heard.last(prefix + followed_first) == b"" and is_online(heard, prefix))
        assert followed() == [(occupancy, "/gate/zones/yard"), count]


async def test_any_name_gets_one_topic_level_and_a_device_of_its_own(
    site, store, broker, home, heard, prefix
):
    names = ["a/b", "a%2Fb", "a_b", "+", "#", "Hof ü", "{{ 1 }}"]
    for name in names:
        await site.add_camera(camera(name, Layout(zones=(replace(LAYOUT.zones[0], name=name),))))
    async with Alerts(site, store) as alerts:
        await alerts.add(home)
        await until(lambda: is_online(heard, prefix))
    found = entities(broker, prefix)
    assert {name for name, _, _ in found} == {*names, "Driftline"}
    assert len({config["unique_id"] for config in found.values()}) == len(found)
    assert all(re.fullmatch(r"[\w/-]+", config["topic"], re.ASCII) for config in found.values())
    for pattern in ("+/state", "+/zones/+"):
        assert len(broker.retained(f"{prefix}/{pattern}")) == len(names)


async def test_entities_are_announced_again_when_home_assistant_starts(
    site, store, broker, home, heard, prefix
):
    await site.add_camera(camera())
    async with Alerts(site, store) as alerts:
        await alerts.add(home)
        await until(lambda: is_online(heard, prefix))
        topic = entities(broker, prefix)["gate", "event", "Event"]["topic"]
        assert len(heard.payloads(topic)) == 1
        heard.client.publish(f"ha-{prefix}/status", "online", qos=1)
        await until(lambda: len(heard.payloads(topic)) == 2)


async def test_what_is_removed_leaves_the_broker_even_if_that_was_while_it_was_away(
    site, store, broker, home, heard, prefix
):
    for name in ("gate", "gate 2", "shed"):
        await site.add_camera(camera(name))
    async with Alerts(site, store) as alerts:
        await alerts.add(home)
        pictured(store, b"jpeg", camera="shed")
        await until(lambda: heard.events(prefix))
        await site.remove_camera("gate")
        await until(lambda: heard.last(f"{prefix}/gate/state") == b"")
    await site.remove_camera("shed")
    await site.update_camera(camera("gate 2", Layout()))
    pictured(store, b"jpeg", camera="shed")
    async with Alerts(site, store) as alerts:
        await until(lambda: len(heard.events(prefix)) == 2)
        found = entities(broker, prefix)
        assert {name for name, _, _ in found} == {"gate 2", "Driftline"}
        assert not any("Yard" in title for _, _, title in found)
        levels = {topic.split("/")[1] for topic in broker.retained(f"{prefix}/#")}
        assert levels == {"available", "armed", "gate%202"}
        await alerts.remove("home")
    assert broker.retained(f"{prefix}/#", f"ha-{prefix}/#") == {}


async def test_a_camera_whose_pipeline_cannot_be_read_keeps_its_entities(
    site, store, broker, home, heard, prefix, tmp_path
):
    await site.add_camera(camera())
    async with Alerts(site, store) as alerts:
        await alerts.add(home)
        await until(lambda: is_online(heard, prefix))
        before = entities(broker, prefix)
        await site.host(replace(camera(), pipeline=str(tmp_path / "absent.yaml")))
        await until(lambda: heard.last(f"{prefix}/gate/problem") == b"ON")
        assert entities(broker, prefix) == before


async def test_a_snapshot_over_the_broker_s_limit_does_not_block_its_event(
    site, store, home, heard, prefix
):
    await site.add_camera(camera())
    async with Alerts(site, store) as alerts:
        await alerts.add(home)
        sent = pictured(store, bytes(600_000))
        await until(lambda: heard.events(prefix))
    assert [each["id"] for each in heard.events(prefix)] == [sent.id]


async def test_a_hung_broker_is_left_and_found_again_without_a_leaked_connection(
    site, store, broker, home, heard, prefix, monkeypatch
):
    def connections():
        return sum(c.raddr[1:] == (broker.port,) for c in psutil.Process().net_connections())

    monkeypatch.setattr(mqtt, "TIMEOUT_S", 0.1)
    before = connections()
    async with Alerts(site, store) as alerts:
        await alerts.add(home)
        await until(lambda: is_online(heard, prefix))
        with broker.frozen():
            (sent,) = store.events.save([event()])
            await until(lambda: alerts.status("home").health.failures >= 3)
            assert "did not answer" in alerts.status("home").health.last_error
            assert connections() <= before + 1
            monkeypatch.setattr(mqtt, "TIMEOUT_S", 10)
        await until(lambda: alerts.status("home").tally.delivered and is_online(heard, prefix))
    assert {each["id"] for each in heard.events(prefix)} == {sent.id}


async def test_the_test_button_says_what_is_wrong(site, store, broker, tls, prefix, monkeypatch):
    alerts, secure = Alerts(site, store), f"mqtts://127.0.0.1:{broker.tls_port}"

    async def outcome(**changes):
        try:
            return await alerts.test(destination(**broker.settings | changes, topic_prefix=prefix))
        except DeliveryError as error:
            return str(error)

    assert "passed a test message on" in await outcome(
        url=secure, ca_certificate=tls[0].read_text()
    )
    assert "certificate is not trusted" in await outcome(url=secure)
    assert "Check the username and password" in await outcome(password="hush")
    assert "Cannot deliver" in await outcome(url=f"mqtts://127.0.0.1:{broker.port}")
    monkeypatch.setattr(mqtt_link, "_ECHO_S", 0.1)
    assert f"read and write {prefix}/#" in await outcome(username=STRANGER)


async def test_home_assistant_s_switch_arms_the_site_and_an_old_command_does_not(
    site, store, broker, home, heard, prefix
):
    command = f"{prefix}/armed/set"
    async with Alerts(site, store) as alerts:
        await alerts.add(home)
        await until(lambda: is_online(heard, prefix))
        switch = entities(broker, prefix)["Driftline", "switch", "Armed"]
        assert (switch["command_topic"], heard.last(switch["state_topic"])) == (command, b"ON")
        heard.client.publish(command, "OFF", qos=1, retain=True)
        await until(lambda: heard.last(switch["state_topic"]) == b"OFF")
        assert not store.site_settings.read().armed
        await alerts.settings.change(lambda old: old.with_arming(True, 0))
    await until(lambda: not is_online(heard, prefix))
    async with Alerts(site, store) as alerts:
        await until(lambda: is_online(heard, prefix))
        # Once this later message has been acted on, so has the retained one.
        announced = len(heard.payloads(switch["topic"]))
        heard.client.publish(f"ha-{prefix}/status", "online", qos=1)
        await until(lambda: len(heard.payloads(switch["topic"])) > announced)
        assert store.site_settings.read().armed
        await alerts.change("home", DestinationChange(arming_switch=False).applied_to)
        await until(lambda: heard.last(switch["topic"]) == b"")
