"""One message to a person, through Apprise. Everything here blocks."""

import html
import re
import smtplib
from dataclasses import dataclass, replace
from http.client import responses

from driftline.config.apprise_log import Overheard, overhear
from driftline.config.phone_urls import phone_plugin
from driftline.domain.destinations import Recipient
from driftline.domain.phone_services import PhoneService
from driftline.outputs.delivery import TIMEOUT_S, DeliveryError, unreachable

# ntfy's codes are a status and two more digits.
_STATUS = re.compile(r"error=([1-5][0-9]{2})[0-9]*\.$")
_PICTURE_REFUSALS = (400, 413, 415, 429, 507, 552)
"""An ntfy server may keep no attachments, or limit them apart from messages. 552 is SMTP's."""
_REFUSALS = (413, 422)
_LOGIN_WAIT_S = 300.0
"""Mail providers lock an account after many wrong logins."""
_BUSY_WAIT_S = 30.0
"""Apprise does not pass a `Retry-After` on."""

_CHATS = (PhoneService.SLACK, PhoneService.DISCORD, PhoneService.TELEGRAM)
_DISCORD_MARKUP = re.compile(r"[\\*_~`|<>#\[\]]|^-", re.MULTILINE)
_LINK_SETTING = {PhoneService.NTFY: "click", PhoneService.PUSHOVER: "supplemental_url"}
_WHAT_TO_CHECK = {
    PhoneService.NTFY: "Check the server, the topic and the access token.",
    PhoneService.SLACK: "Check the webhook's address, or the bot's token and its channel.",
    PhoneService.DISCORD: "Check the webhook's address, and that it has not been deleted.",
    PhoneService.TELEGRAM: "Check the bot's token and the chat ID, and send the bot a message.",
    PhoneService.PUSHOVER: "Check the user key and the application's token.",
    PhoneService.GOTIFY: "Check the server and the application's token.",
    PhoneService.EMAIL: "Check the mail server, its port and its encryption.",
}


@dataclass(frozen=True, slots=True)
class Message:
    """Its title and text are plain, and may hold users' names for things."""

    title: str
    text: str
    link: str | None = None
    jpeg: bytes | None = None


def takes_pictures(target: Recipient) -> bool:
    """Apprise attaches nothing for Gotify, nor for Slack without a bot's token."""
    if target.service is PhoneService.SLACK:
        return re.match(r"slack://([^/@]*@)?xo", target.url) is not None
    return target.service is not PhoneService.GOTIFY


def send_message(target: Recipient, message: Message) -> bool:
    """Says whether its picture went too, since it is better without one than not at all.

    Raises `DeliveryError`.
    """
    overheard = _attempt(target, message)
    if overheard is None:
        return message.jpeg is not None
    if message.jpeg is not None:
        # Discord and Slack are sent the text first, which must not be repeated.
        if any(line.startswith("Sent ") for line in overheard.lines):
            return False
        if _status(overheard) in _PICTURE_REFUSALS:
            return send_message(target, replace(message, jpeg=None))
    raise _failure(target, overheard)


def _attempt(target: Recipient, message: Message) -> Overheard | None:
    """None if it arrived."""
    from apprise import NotifyFormat
    from apprise.attachment.memory import AttachMemory

    service = target.service
    assert service
    settings: dict[str, object] = {"cto": TIMEOUT_S, "rto": TIMEOUT_S}
    if message.link and service in _LINK_SETTING:
        settings[_LINK_SETTING[service]] = message.link
    plugin = phone_plugin(target.url, **settings)
    body = "\n".join(filter(None, [_literal(message.text, service), message.link]))
    written_as = NotifyFormat.HTML if service is PhoneService.TELEGRAM else NotifyFormat.TEXT
    with overhear() as overheard:
        jpeg = message.jpeg
        picture = jpeg and AttachMemory(jpeg, "picture.jpg", "image/jpeg")  # type: ignore[no-untyped-call]
        title = _literal(message.title, service)
        try:
            has_arrived = plugin.notify(body, title, attach=picture, body_format=written_as)
        except ValueError:  # From a library that cannot encode a secret, and may quote it.
            raise DeliveryError(
                f"Cannot deliver to {target.title}: its login, token or server has a character "
                "that cannot be sent. Use only ASCII letters, digits and signs."
            ) from None
    return None if has_arrived else overheard


def _literal(text: str, service: PhoneService) -> str:
    """Apprise escapes text for Slack. It leaves mentions, and the other chats' markup."""
    if service is PhoneService.TELEGRAM:
        text = html.escape(text, quote=False)
    if service is PhoneService.DISCORD:
        text = _DISCORD_MARKUP.sub(r"\\\g<0>", text)
    return text.replace("@", "@\N{ZERO WIDTH SPACE}") if service in _CHATS else text


def _status(overheard: Overheard) -> int | None:
    if isinstance(overheard.error, smtplib.SMTPResponseException):
        return overheard.error.smtp_code
    return next(
        (int(found[1]) for line in overheard.lines if (found := _STATUS.search(line))), None
    )


def _failure(target: Recipient, overheard: Overheard) -> DeliveryError:
    assert target.service
    error = overheard.error
    advice = _WHAT_TO_CHECK[target.service]
    if isinstance(error, smtplib.SMTPException):
        return _mail_failure(target, error)
    status = _status(overheard)
    if status is None and isinstance(error, OSError):
        return unreachable(target, error)
    if status is None or status < 300:  # Slack's API refuses with 200.
        return DeliveryError(f"{target.title} did not take the message. {advice}")
    if status < 400:
        advice = "Redirects are not followed. Give the final address, which may need TLS."
    elif status == 429:
        advice = "It has had too many messages. Narrow the filters, or set a cooldown."
    elif status >= 500:
        advice = "The fault is at its end."
    named = f"{status} {responses.get(status, '')}".strip()
    return DeliveryError(
        f"{target.title} answered {named}. {advice}",
        retry_after_s=_BUSY_WAIT_S if status == 429 else 0,
        refused=status in _REFUSALS,
    )


def _mail_failure(target: Recipient, error: smtplib.SMTPException) -> DeliveryError:
    wait_s = 0.0
    match error:
        case smtplib.SMTPAuthenticationError():
            why = "refused the login. Check the user and password. It may need an app password."
            wait_s = _LOGIN_WAIT_S
        case smtplib.SMTPRecipientsRefused():
            why = "refused the recipient. Check that address, and whether it needs a login."
        case smtplib.SMTPSenderRefused():
            why = "refused the sender. Check that address, and whether it needs a login."
        case smtplib.SMTPDataError():
            why = f"refused the message, with code {error.smtp_code}. See its log."
        case smtplib.SMTPNotSupportedError():
            why = "does not offer that encryption, or a login without it. Check the encryption."
        case _:
            why = f"broke off the connection. {_WHAT_TO_CHECK[PhoneService.EMAIL]}"
    return DeliveryError(f"{target.title} {why}", retry_after_s=wait_s)
