import logging

import pytest

from driftline.config.destinations import DestinationChange
from driftline.domain.errors import ConfigError
from tests.support.alerts import destination


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("NTFYS://hush", "ntfys://***"),
        ("ntfy://hush/hush2?mode=private", "ntfy://***"),
        ("ntfys://me:hush@ntfy.example.org:8443/hush", "ntfys://ntfy.example.org:8443/***"),
        ("slack://Thush/Bhush/hush", "slack://***"),
        ("slack://xoxb-hush/#gate", "slack://***"),
        ("discord://123/hush", "discord://***"),
        ("tgram://123456:hush/-42", "tgram://***"),
        ("pover://hush@hush", "pover://***"),
        ("gotify://localhost:81/hush", "gotify://localhost:81/***"),
        ("mailtos://me:hush@example.org?to=hush@example.org", "mailtos://example.org/***"),
    ],
)
def test_only_a_phone_s_scheme_and_server_are_shown_or_stored_from_a_file(url, shown):
    target = destination(url=url).target
    masked = target.masked()
    assert (target.address, masked.url, masked.address) == (shown, shown, shown)
    assert masked.transport == "phone" and "hush" not in target.title


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("syslog://hush", "one of these schemes"),
        ("ntfy", "one of these schemes"),
        ("dbus://hush", "one of these schemes"),
        ("json://127.0.0.1/hush", "one of these schemes"),
        ("discord://1/hush?template=notes.json", "only these options"),
        ("discord://1/hush?tts=no;%54EMPLATE=notes.json", "only these options"),
        ("mailto://me:hush@example.org?pgpprv=key.asc", "only these options"),
        ("ntfy://hush?format=markdown", "only these options"),
        ("ntfys://127.0.0.1/hush?verify=no", "only these options"),
        ("ntfy://127.0.0.1/hush!", "a topic of letters"),
        ("ntfy://127.0.0.1:81", "a topic of letters"),
        ("ntfy://127.0.0.1/hush/hush2", "several recipients"),
        ("ntfy://127.0.0.1/***", "masked"),
        ("slack://hush", "from the end of a webhook's address"),
        ("tgram://hush", "BOT_TOKEN/CHAT_ID"),
        ("tgram://123456:", "BOT_TOKEN/CHAT_ID"),
        ("pover://hush", "USER_KEY@APP_TOKEN"),
        ("mailto://me:hush@example.org?to=hush", "from=ADDRESS"),
    ],
)
def test_an_address_that_is_local_or_wrong_is_refused_without_its_secret(url, cause, caplog):
    caplog.set_level(logging.DEBUG - 1)
    with pytest.raises((ConfigError, ValueError)) as raised:
        destination(url=url)
    errors = getattr(raised.value, "errors", None)
    message = errors()[0]["msg"] if errors else str(raised.value)
    assert cause in message
    assert "hush" not in message + caplog.text


def test_a_phone_may_change_its_service_but_not_become_a_webhook():
    old = destination(url="ntfy://hush")
    assert DestinationChange(url="pover://a@b").applied_to(old).target.service == "Pushover"
    with pytest.raises(ConfigError, match="cannot become one another"):
        DestinationChange(url="http://127.0.0.1/hook").applied_to(old)
    with pytest.raises(ConfigError, match="takes no `username`"):
        DestinationChange(username="me").applied_to(old)
