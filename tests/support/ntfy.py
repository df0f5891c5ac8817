"""A receiver on loopback that takes messages in the two ways that an ntfy server does."""

import json
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from tests.support.receiver import Receiver

TOPIC = "hush-hush"


@dataclass(frozen=True)
class Notification:
    topic: str
    title: str
    message: str
    click: str | None
    jpeg: bytes | None


def notification(request):
    """A picture is posted to its topic, with the text in the query. Text alone is JSON."""
    address = urlsplit(request.path)
    topic = address.path.strip("/")
    fields = dict(parse_qsl(address.query)) if topic else json.loads(request.body)
    return Notification(
        topic or fields["topic"],
        fields["title"],
        fields["message"],
        request.headers.get("x-click"),
        request.body if topic else None,
    )


class Ntfy(Receiver):
    """`server` is for the form, and `settings` for the API or a site file."""

    def __init__(self):
        super().__init__()
        self.server = f"http://127.0.0.1:{self.port}"
        self.url = f"ntfy://127.0.0.1:{self.port}/{TOPIC}"
        self.settings = {"url": self.url}
        self.reply = lambda request: 200

    @property
    def notifications(self):
        return [notification(request) for request in list(self.taken)]
