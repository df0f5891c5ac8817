"""WS-Discovery: one question to each network that this machine is on, and the cameras' answers.

The ONVIF library's own search has no limit in time, and goes on to call whatever an answer names.
"""

import socket
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from xml.etree import ElementTree

import psutil

from driftline.domain.errors import SourceError
from driftline.media.credentials import split_address
from driftline.media.onvif.scopes import scope

_GROUP = ("239.255.255.250", 3702)
_ROUNDS = 2
"""A datagram can be lost."""
_ROUND_S = 1.5
"""A device waits up to 0.5 s before it answers, and slow ones take longer."""
_MOST_CAMERAS = 256
_MOST_DATAGRAM_BYTES = 65535
_TYPES = ("dn:NetworkVideoTransmitter", "tds:Device")
"""Older cameras answer to the first, and some newer ones only to the second."""
_PROBE = (
    '<?xml version="1.0" encoding="UTF-8"?>'
    '<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"'
    ' xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing"'
    ' xmlns:d="http://schemas.xmlsoap.org/ws/2005/04/discovery"'
    ' xmlns:dn="http://www.onvif.org/ver10/network/wsdl"'
    ' xmlns:tds="http://www.onvif.org/ver10/device/wsdl"><s:Header>'
    "<a:Action>http://schemas.xmlsoap.org/ws/2005/04/discovery/Probe</a:Action>"
    "<a:MessageID>{id}</a:MessageID>"
    "<a:To>urn:schemas-xmlsoap-org:ws:2005:04:discovery</a:To>"
    "</s:Header><s:Body><d:Probe><d:Types>{type}</d:Types></d:Probe></s:Body></s:Envelope>"
)


@dataclass(frozen=True, slots=True)
class Found:
    address: str
    """Of its device service."""
    host: str
    name: str
    model: str


def own_addresses() -> list[str]:
    """This machine's IPv4 address on each of its networks."""
    return [
        entry.address
        for entries in psutil.net_if_addrs().values()
        for entry in entries
        if entry.family == socket.AF_INET and not entry.address.startswith("127.")
    ]


def discover(from_addresses: list[str]) -> list[Found]:
    """Blocks for three seconds."""
    if not from_addresses:
        return []
    found: dict[str, Found] = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        for _ in range(_ROUNDS):
            for address in from_addresses:
                _ask(link, address)
            end_s = time.monotonic() + _ROUND_S
            while (left_s := end_s - time.monotonic()) > 0 and len(found) < _MOST_CAMERAS:
                link.settimeout(left_s)
                with suppress(TimeoutError):
                    answer, (sender, _) = link.recvfrom(_MOST_DATAGRAM_BYTES)
                    if camera := read_answer(answer, sender):
                        found[camera.address] = camera
    return sorted(found.values(), key=lambda each: (socket.inet_aton(each.host), each.address))


def read_answer(answer: bytes, sender: str) -> Found | None:
    """The address is always the sender's: a camera may name an old one, or one behind its NAT."""
    try:
        match = ElementTree.fromstring(answer.strip(b"\0 \r\n")).find(".//{*}ProbeMatch")
    except (ElementTree.ParseError, LookupError, ValueError):
        return None
    if match is None:
        return None
    scopes = match.findtext("{*}Scopes", "").split()
    is_camera = "NetworkVideoTransmitter" in match.findtext("{*}Types", "")
    # Printers and Windows answer too.
    if not is_camera and not any(each.startswith("onvif:") for each in scopes):
        return None
    named = []
    for url in match.findtext("{*}XAddrs", "").split():
        with suppress(SourceError):
            if url.startswith(("http://", "https://")):
                named.append(split_address(url))
    named.sort(key=lambda each: each.host != sender)
    address = replace(named[0], login="", host=sender).url if named else sender
    return Found(address, sender, scope(scopes, "name"), scope(scopes, "hardware"))


def _ask(link: socket.socket, from_address: str) -> None:
    with suppress(OSError):  # The interface is down, or takes no multicast.
        link.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(from_address))
        for kind in _TYPES:
            link.sendto(_PROBE.format(id=uuid.uuid4().urn, type=kind).encode(), _GROUP)
