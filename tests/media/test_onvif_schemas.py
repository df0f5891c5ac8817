"""The simulated camera's replies, and Driftline's requests, against ONVIF's own schemas."""

from pathlib import Path

import onvif
import pytest
from lxml import etree

from driftline.media.onvif.listing import list_streams
from tests.support.logins import PASSWORD, USER
from tests.support.onvif_camera import OnvifCamera
from tests.support.onvif_replies import NAMESPACES, Profile

WSDL = Path(onvif.__file__).parent / "wsdl"
XS = "{http://www.w3.org/2001/XMLSchema}"
FILES = {
    NAMESPACES["s"]: "schema/common/soap-envelope",
    NAMESPACES["tds"]: "ver10/device/wsdl/devicemgmt.wsdl",
    NAMESPACES["trt"]: "ver10/media/wsdl/media.wsdl",
    NAMESPACES["tr2"]: "ver20/media/wsdl/media.wsdl",
}
PROFILES = [
    Profile("main", "rtsp://127.0.0.1/1?a&b", (2560, 1440), "H265"),
    Profile("sub", "rtsp://127.0.0.1/2"),
    Profile("stills", "rtsp://127.0.0.1/3", codec="JPEG"),
    Profile("sound", "rtsp://127.0.0.1/4", codec=None),
]


class WithoutWildcards(etree.Resolver):
    """libxml2 refuses ONVIF's `xs:any` as ambiguous. Without it, the check is only stricter."""

    def resolve(self, url, _, context):
        if Path(url).name not in ("onvif.xsd", "common.xsd", "devicemgmt.wsdl", "media.wsdl"):
            return None
        schema = next(etree.parse(url).iter(f"{XS}schema"))
        etree.strip_elements(schema, f"{XS}any")
        return self.resolve_string(etree.tostring(schema), context, base_url=url)


@pytest.fixture(scope="module")
def schemas():
    parser = etree.XMLParser()
    parser.resolvers.add(WithoutWildcards())
    return {
        namespace: etree.XMLSchema(etree.parse(str(WSDL / path), parser))
        for namespace, path in FILES.items()
    }


def check(message, schemas):
    content = etree.fromstring(message).find("{*}Body")[0]
    schemas[etree.QName(content).namespace].assertValid(content)
    return etree.QName(content).localname


def test_every_message_is_valid(schemas):
    with OnvifCamera(PROFILES) as new, OnvifCamera(PROFILES, lacks=["tds:GetServices"]) as old:
        for camera in (new, old):
            list_streams(camera.address, USER, PASSWORD)
    messages = [message for each in new.exchanges + old.exchanges for message in each]
    calls = ["SystemDateAndTime", "Services", "Capabilities", "Scopes", "Profiles", "StreamUri"]
    expected = {f"Get{call}{end}" for call in calls for end in ("", "Response")}
    assert {check(message, schemas) for message in messages} == expected | {"Fault"}

    sized = next(message for message in messages if b"<tt:Width>" in message)
    with pytest.raises(etree.DocumentInvalid):
        check(sized.replace(b"tt:Width", b"tt:Breadth"), schemas)
