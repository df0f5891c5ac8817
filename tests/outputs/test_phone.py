"""Apprise's own plugins, against receivers on loopback."""

import json
import logging

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.pushover import NotifyPushover
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram

from driftline.outputs.delivery import DeliveryError
from driftline.outputs.phone import Message, send_message, takes_pictures
from tests.support.alerts import destination
from tests.support.mail_server import MailServer
from tests.support.ntfy import TOPIC, Notification, Ntfy

NAME = "Hof ü 門 @everyone <!here> <b>*x*"
LINK = "http://cameras.test:8080/#/review?visit=0a1"
MESSAGE = Message(f"{NAME}: person", f"A person entered {NAME}.", LINK, b"a picture")
TEXT_ALONE = Message(MESSAGE.title, MESSAGE.text, LINK)


@pytest.fixture(autouse=True)
def no_secret_is_logged(caplog):
    caplog.set_level(logging.DEBUG - 1)
    yield
    assert not [record for record in caplog.get_records("call") if "hush" in record.getMessage()]


@pytest.fixture
def service(monkeypatch):
    """Also stands in for the services whose host no URL can name."""
    with Ntfy() as receiver:
        monkeypatch.setattr(NotifyDiscord, "notify_url", receiver.server)
        monkeypatch.setattr(NotifyPushover, "notify_url", receiver.server)
        monkeypatch.setattr(NotifyTelegram, "notify_url", f"{receiver.server}/bot")
        monkeypatch.setattr(NotifySlack, "webhook_url", receiver.server)
        monkeypatch.setattr(NotifySlack, "api_url", receiver.server + "/{}")
        yield receiver


def send(url, message=MESSAGE):
    return send_message(destination(url=url).target, message)


def failure(url):
    with pytest.raises(DeliveryError) as raised:
        send(url)
    assert "hush" not in str(raised.value)
    return raised.value


def test_ntfy_gets_one_request_with_the_picture_and_the_link(service):
    assert send(f"{service.url}?token=tk_hush")
    text = f"{MESSAGE.text}\n{LINK}"
    assert service.notifications == [Notification(TOPIC, MESSAGE.title, text, LINK, b"a picture")]
    headers = service.taken[0].headers
    assert headers["authorization"] == "Bearer tk_hush"
    assert not {"x-icon", "x-markdown"} & headers.keys()


def test_a_server_that_refuses_pictures_is_sent_the_text(service):
    service.reply = lambda request: 400 if request.body == b"a picture" else 200
    assert not send(service.url)
    assert [(each.title, each.jpeg) for each in service.notifications] == [(MESSAGE.title, None)]


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        (403, "403 Forbidden. Check the server, the topic and the access token"),
        (301, "Redirects are not followed"),
        (429, "too many messages"),
        (502, "at its end"),
    ],
)
def test_a_refusal_names_its_cause_and_quotes_no_reply(service, status, cause):
    body = b'{"code": %d01, "error": "hush"}' % status
    head = f"HTTP/1.1 {status} -\r\nlocation: /\r\ncontent-length: {len(body)}\r\n\r\n"
    service.reply = lambda _: [head.encode(), body]
    assert f"ntfy at 127.0.0.1:{service.port} answered" in str(error := failure(service.url))
    assert cause in str(error)


def test_a_server_that_is_away_or_has_no_tls_is_told_apart(service):
    assert "TLS connection failed" in str(failure(service.url.replace("ntfy:", "ntfys:")))
    with service.stopped():
        assert "connection was refused" in str(failure(service.url))


def test_discord_gets_no_mention_or_markup_and_its_text_once(service):
    service.reply = lambda request: 413 if b"a picture" in request.body else 204
    assert not send("discord://1/hush")
    (text,) = service.taken
    name = "Hof ü 門 @\u200beveryone \\<!here\\> \\<b\\>\\*x\\*"
    expected = f"{name}: person\r\nA person entered {name}.\n{LINK}"
    assert json.loads(text.body)["content"] == expected
    service.reply = lambda _: 204
    assert send("discord://1/hush") and b"a picture" in service.taken[-1].body


def test_slack_gets_no_mention_or_markup(service):
    service.reply = lambda _: [b"HTTP/1.1 200 -\r\ncontent-length: 2\r\n\r\nok"]
    send("slack://T1/B1/hush", TEXT_ALONE)
    payload = json.loads(service.requests[0].body)
    name = "Hof ü 門 @\u200beveryone &lt;!here&gt; &lt;b&gt;*x*"
    (sent,) = payload["attachments"]
    assert (sent["title"], sent["text"]) == (f"{name}: person", f"A person entered {name}.\n{LINK}")
    assert payload["mrkdwn"] is False
    assert "Slack did not take the message" in str(failure("slack://xoxb-hush/gate"))


def test_telegram_gets_one_photo_whose_caption_is_text(service):
    assert send("tgram://123456:hush/42")
    (photo,) = service.taken
    name = "Hof ü 門 @\u200beveryone &lt;!here&gt; &lt;b&gt;*x*"
    assert photo.path.endswith("/sendPhoto") and b"a picture" in photo.body
    assert f"<b>{name}: person</b>\r\nA person entered {name}.\r\n{LINK}" in photo.body.decode()


def test_pushover_gets_one_request_with_the_picture_and_the_link(service):
    assert send("pover://hush@hush")
    (form,) = (request.body.decode() for request in service.taken)
    assert "a picture" in form and MESSAGE.title in form and f'"url"\r\n\r\n{LINK}' in form
    assert '"html"' not in form


def test_gotify_gets_the_text_and_like_a_slack_webhook_takes_no_picture(service):
    url = f"gotify://127.0.0.1:{service.port}/hush"
    send(url, TEXT_ALONE)
    (request,) = service.taken
    assert json.loads(request.body)["message"] == f"{MESSAGE.text}\n{LINK}"
    assert request.headers["x-gotify-key"] == "hush"
    urls = url, "slack://T1/B1/hush", "slack://xoxb-hush/gate"
    assert [takes_pictures(destination(url=each).target) for each in urls] == [False, False, True]


def test_a_mail_is_plain_text_with_the_picture_and_its_failures_are_named():
    with MailServer() as server:
        assert send(server.url(), Message(f"{NAME}\nBcc: x@example.org", "Text", LINK, b"jpeg"))
        wrong = failure(server.url(password="hush2"))
        assert "refused the login" in str(wrong) and wrong.retry_after_s >= 300
        assert "a character that cannot be sent" in str(failure(server.url(password="hush門")))
        assert "refused the recipient" in str(failure(server.url(to="nobody@example.org")))
        assert "does not offer that encryption" in str(failure(server.url(scheme="mailtos")))
    assert "connection was refused" in str(failure(server.url()))
    (mail,) = server.mails
    text, picture = mail.iter_parts()
    assert (mail["subject"], mail["bcc"]) == (f"{NAME} Bcc: x@example.org", None)
    assert (text.get_content_type(), text.get_content().split()) == ("text/plain", ["Text", LINK])
    assert (picture.get_content_type(), picture.get_content()) == ("image/jpeg", b"jpeg")
