"""Home Assistant's MQTT discovery: a device for each camera, and entities for its readings."""

from collections.abc import Iterator
from typing import Any

from driftline import __version__
from driftline.domain.cameras import CameraState
from driftline.domain.destinations import Recipient
from driftline.domain.events import EventKind
from driftline.outputs.delivery import encode
from driftline.outputs.topics import (
    ARM_COMMAND,
    ARMED,
    AVAILABLE,
    Quantity,
    Reading,
    confirmed_part,
    digest,
    topic,
)

# No template holds a user's text, which Home Assistant would run.
_ANY = "{{ 'ON' if value | int(0) > 0 else 'OFF' }}"
_OCCUPIED = "{{ 'ON' if value == 'occupied' else 'OFF' if value == 'free' else 'None' }}"
_LIVE = (Quantity.PRESENT, Quantity.REGIONS, Quantity.REGION, Quantity.BAY)


def birth_topic(target: Recipient) -> str:
    """Where Home Assistant says `online` when it starts."""
    return f"{target.discovery_prefix}/status"


def device_id(target: Recipient, camera: str) -> str:
    return f"driftline_{digest(target.topic_prefix, camera)}"


def announcements(
    target: Recipient, camera: str, reading: Reading, *, confirmed_only: bool
) -> dict[str, bytes]:
    """The retained messages that create a reading's entities, by topic.

    With `confirmed_only`, occupancy follows the confirmed objects, and counts still take all.
    """
    waits = confirmed_only and reading.quantity is Quantity.PRESENT
    prefix = target.topic_prefix
    device = device_id(target, camera)
    needed = [topic(prefix, "available")]
    if reading.quantity in _LIVE:
        needed.append(topic(prefix, camera, *AVAILABLE.path))
    common = _common(device, camera, "Camera", needed)
    messages = {}
    for platform, name, settings in _entities(reading):
        entity = digest(platform, *reading.path)
        source = "image_topic" if platform == "image" else "state_topic"
        own = {"name": name, "unique_id": f"{device}_{entity}"}
        followed = confirmed_part(reading) if waits and platform == "binary_sensor" else reading
        own[source] = topic(prefix, camera, *followed.path)
        where = f"{target.discovery_prefix}/{platform}/{device}/{entity}/config"
        messages[where] = encode(own | settings | common)
    return messages


def arming_announcement(target: Recipient) -> dict[str, bytes]:
    """The retained message that creates the site's switch, on a device of its own."""
    prefix = target.topic_prefix
    device = f"driftline_{digest(prefix)}"
    switch = {
        "name": "Armed",
        "unique_id": f"{device}_{ARMED}",
        "icon": "mdi:shield-home",
        "state_topic": topic(prefix, ARMED),
        "command_topic": topic(prefix, *ARM_COMMAND),
    }
    common = _common(device, "Driftline", "Server", [topic(prefix, "available")])
    return {f"{target.discovery_prefix}/switch/{device}/{ARMED}/config": encode(switch | common)}


def _common(device: str, name: str, model: str, needed: list[str]) -> dict[str, Any]:
    """An entity is available while each of the `needed` topics says so."""
    return {
        "availability": [{"topic": each} for each in needed],
        "availability_mode": "all",
        "qos": 1,
        "device": {
            "identifiers": [device],
            "name": name,
            "manufacturer": "Driftline",
            "model": model,
            "sw_version": __version__,
        },
        "origin": {"name": "Driftline", "sw_version": __version__},
    }


def _entities(reading: Reading) -> Iterator[tuple[str, str, dict[str, Any]]]:
    title = reading.title
    diagnostic = {"entity_category": "diagnostic"}
    occupancy = {"device_class": "occupancy"}
    count = {"state_class": "measurement", "icon": "mdi:counter"}
    match reading.quantity:
        case Quantity.STATE:
            states = [state.value for state in CameraState]
            yield "sensor", title, diagnostic | {"device_class": "enum", "options": states}
        case Quantity.PROBLEM:
            yield "binary_sensor", title, diagnostic | {"device_class": "problem"}
        case Quantity.SNAPSHOT:
            yield "image", title, {"content_type": "image/jpeg"}
        case Quantity.EVENT:
            yield "event", title, {"event_types": [kind.value for kind in EventKind]}
        case Quantity.PRESENT:
            yield "binary_sensor", f"{title} occupancy", occupancy | {"value_template": _ANY}
            yield "sensor", f"{title} count", count
        case Quantity.REGIONS:
            yield "sensor", title, count
        case Quantity.REGION:
            yield "sensor", title, {}
        case Quantity.BAY:
            yield "binary_sensor", title, occupancy | {"value_template": _OCCUPIED}
        case Quantity.TODAY:
            # Not `total_increasing`, which takes a person's correction for a new day.
            yield "sensor", f"{title} today", count
