"""What the simulated ONVIF camera says. A test checks it against ONVIF's schemas."""

from dataclasses import dataclass
from xml.sax.saxutils import escape, quoteattr

NAMESPACES = {
    "s": "http://www.w3.org/2003/05/soap-envelope",
    "a": "http://schemas.xmlsoap.org/ws/2004/08/addressing",
    "d": "http://schemas.xmlsoap.org/ws/2005/04/discovery",
    "dn": "http://www.onvif.org/ver10/network/wsdl",
    "tds": "http://www.onvif.org/ver10/device/wsdl",
    "trt": "http://www.onvif.org/ver10/media/wsdl",
    "tr2": "http://www.onvif.org/ver20/media/wsdl",
    "tt": "http://www.onvif.org/ver10/schema",
    "ter": "http://www.onvif.org/ver10/error",
}


@dataclass(frozen=True)
class Profile:
    """With no `codec` it has only sound. With no `uri` it is a recorder's unused channel."""

    name: str
    uri: str | None
    size: tuple[int, int] = (640, 360)
    codec: str | None = "H264"
    sensor: str = "1"


def tags(prefix, **contents):
    return "".join(f"<{prefix}:{tag}>{text}</{prefix}:{tag}>" for tag, text in contents.items())


def envelope(body, header=""):
    declared = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMESPACES.items())
    whole = f"<s:Envelope {declared}>{tags('s', Header=header, Body=body)}</s:Envelope>"
    return f'<?xml version="1.0" encoding="UTF-8"?>{whole}'.encode()


def fault(code):
    codes = tags("s", Value="s:Sender", Subcode=tags("s", Value=f"ter:{code}"))
    reason = '<s:Text xml:lang="en">The request failed</s:Text>'
    return tags("s", Fault=tags("s", Code=codes, Reason=reason))


def clock(now):
    time = tags("tt", Hour=now.hour, Minute=now.minute, Second=now.second)
    date = tags("tt", Year=now.year, Month=now.month, Day=now.day)
    utc = tags("tt", Time=time, Date=date)
    told = tags("tt", DateTimeType="Manual", DaylightSavings="false", UTCDateTime=utc)
    return tags("tds", SystemDateAndTime=told)


def services(base, prefixes):
    version = tags("tt", Major=2, Minor=60)
    each = (
        tags("tds", Namespace=NAMESPACES[prefix], XAddr=f"{base}/onvif/{prefix}", Version=version)
        for prefix in prefixes
    )
    return "".join(tags("tds", Service=one) for one in each)


def capabilities(base):
    streaming = tags("tt", RTP_RTSP_TCP="true")
    media = tags("tt", XAddr=f"{base}/onvif/trt", StreamingCapabilities=streaming)
    return tags("tds", Capabilities=tags("tt", Media=media))


def scopes(items):
    return "".join(tags("tds", Scopes=tags("tt", ScopeDef="Fixed", ScopeItem=one)) for one in items)


def profile_1(profile):
    """The first media service has no word for H.265, and leaves such an encoder out."""
    parts = tags("tt", Name=escape(profile.name))
    if profile.codec:
        parts += _entity("tt:VideoSourceConfiguration", _video_source(profile))
    if profile.codec in ("H264", "JPEG"):
        rate = tags("tt", FrameRateLimit=15, EncodingInterval=1, BitrateLimit=2048)
        group = tags("tt", Type="IPv4", IPv4Address="0.0.0.0")
        multicast = tags("tt", Address=group, Port=0, TTL=1, AutoStart="false")
        rest = tags("tt", Quality=4, RateControl=rate, Multicast=multicast, SessionTimeout="PT60S")
        parts += _entity("tt:VideoEncoderConfiguration", _encoding(profile) + rest)
    return f"<trt:Profiles token={quoteattr(profile.name)}>{parts}</trt:Profiles>"


def profile_2(profile):
    if profile.codec:
        rest = tags("tt", RateControl=tags("tt", FrameRateLimit=15, BitrateLimit=2048), Quality=4)
        parts = _entity("tr2:VideoSource", _video_source(profile))
        parts += _entity("tr2:VideoEncoder", _encoding(profile) + rest)
    else:
        parts = _entity("tr2:AudioSource", tags("tt", SourceToken="microphone"))
    content = tags("tr2", Name=escape(profile.name), Configurations=parts)
    return f"<tr2:Profiles token={quoteattr(profile.name)}>{content}</tr2:Profiles>"


def uri_1(uri):
    lasting = {"InvalidAfterConnect": "false", "InvalidAfterReboot": "false", "Timeout": "PT0S"}
    return tags("trt", MediaUri=tags("tt", Uri=escape(uri), **lasting))


def uri_2(uri):
    return tags("tr2", Uri=escape(uri))


def probe_match(message_id, own_id, scope_items, addresses):
    header = tags(
        "a",
        MessageID=f"{message_id}-answer",
        RelatesTo=message_id,
        To=f"{NAMESPACES['a']}/role/anonymous",
        Action=f"{NAMESPACES['d']}/ProbeMatches",
    )
    match = tags("a", EndpointReference=tags("a", Address=own_id)) + tags(
        "d",
        Types="dn:NetworkVideoTransmitter tds:Device",
        Scopes=" ".join(scope_items),
        XAddrs=addresses,
        MetadataVersion=1,
    )
    sequence = '<d:AppSequence InstanceId="1" MessageNumber="1"/>'
    return envelope(tags("d", ProbeMatches=tags("d", ProbeMatch=match)), header + sequence)


def sloppy(body):
    """With a maker's own element before the encoder, a missing one and a malformed value."""
    own = '<v:Lens xmlns:v="urn:maker"/>'
    body = body.replace("</tr2:VideoSource>", f"</tr2:VideoSource>{own}")
    body = body.replace(tags("tt", UseCount=1), "")
    return body.replace(tags("tt", BitrateLimit=2048), tags("tt", BitrateLimit="auto"))


def _entity(tag, content):
    return f'<{tag} token="1">{tags("tt", Name="settings", UseCount=1)}{content}</{tag}>'


def _video_source(profile):
    bounds = '<tt:Bounds x="0" y="0" width="{}" height="{}"/>'.format(*profile.size)
    return tags("tt", SourceToken=profile.sensor) + bounds


def _encoding(profile):
    size = tags("tt", Width=profile.size[0], Height=profile.size[1])
    return tags("tt", Encoding=profile.codec, Resolution=size)
