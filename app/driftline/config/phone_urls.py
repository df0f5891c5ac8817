"""Apprise URLs: which of them are allowed, and the plugin that each makes."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from driftline.config.apprise_log import overhear
from driftline.domain.errors import ConfigError
from driftline.domain.phone_services import PhoneService, service_of

if TYPE_CHECKING:
    from apprise import NotifyBase


@dataclass(frozen=True, slots=True)
class _Syntax:
    plugin: str
    """Named directly, since looking a scheme up would import all of Apprise's services."""
    example: str
    options: str
    """Others read files on this machine, turn names into markup, or skip certificate checks."""


_SYNTAX = {
    PhoneService.NTFY: _Syntax(
        "ntfy:NotifyNtfy",
        "ntfys://TOPIC or ntfys://HOST/TOPIC, with a topic of letters, digits, - and _",
        "auth token user pass mode priority tags xtags click actions email avatar_url image",
    ),
    PhoneService.SLACK: _Syntax(
        "slack:NotifySlack",
        "slack://T…/B…/SECRET, from the end of a webhook's address, or slack://xoxb-…/CHANNEL",
        "to footer timestamp image",
    ),
    PhoneService.DISCORD: _Syntax(
        "discord:NotifyDiscord",
        "discord://ID/TOKEN, from the end of a webhook's address",
        "botname avatar avatar_url tts flags ping image",
    ),
    PhoneService.TELEGRAM: _Syntax(
        "telegram:NotifyTelegram", "tgram://BOT_TOKEN/CHAT_ID", "to topic thread silent preview"
    ),
    PhoneService.PUSHOVER: _Syntax(
        "pushover:NotifyPushover",
        "pover://USER_KEY@APP_TOKEN",
        "to priority sound interval expire url url_title key e2ee",
    ),
    PhoneService.GOTIFY: _Syntax("gotify:NotifyGotify", "gotifys://HOST/APP_TOKEN", "priority"),
    PhoneService.EMAIL: _Syntax(
        "email:NotifyEmail",
        "mailtos://USER:PASSWORD@HOST?from=ADDRESS&to=ADDRESS",
        "to from name reply user pass smtp mode",
    ),
}
# Apprise leaves out a recipient that it cannot read, and says so only in its log.
_LEFT_OUT = ("invalid", "dropped")


def check_phone_url(url: str) -> None:
    phone_plugin(url)


def phone_plugin(url: str, **settings: object) -> "NotifyBase":
    """It blocks, and contacts nothing. Raises `ConfigError`, which quotes none of the URL."""
    from apprise import AppriseAsset
    from apprise.exception import AppriseException

    service = service_of(url)
    assert service
    syntax = _SYNTAX[service]
    allowed = syntax.options.split()
    unreadable = ConfigError(f"{service} cannot use this address. Its form is {syntax.example}.")
    # Without Apprise's own icons, which every phone would fetch from GitHub.
    asset = AppriseAsset(
        app_id="Driftline",
        app_desc="Driftline",
        image_url_mask="",
        image_url_logo="",
        interpret_emojis=False,
        http_redirects=False,
    )
    with overhear() as overheard:
        kind = resolve_name(f"apprise.plugins.{syntax.plugin}")
        try:
            if not (parsed := kind.parse_url(url.replace("/#", "/%23"))):
                raise unreadable
            if parsed["qsd"].keys() - {*allowed, ""}:
                raise ConfigError(
                    f"After its ?, an address for {service} may have only these options: "
                    f"{', '.join(allowed)}. Remove the others."
                )
            plugin: NotifyBase = kind(**settings | parsed, asset=asset)
        except (AppriseException, TypeError, ValueError, LookupError):
            raise unreadable from None
    is_left_out = any(word in line.lower() for line in overheard.lines for word in _LEFT_OUT)
    if is_left_out or (service is PhoneService.NTFY and not parsed["targets"]):
        raise unreadable
    if len(plugin) > 1:
        # Or each retry for one of them would repeat the message to the others.
        raise ConfigError("This address has several recipients. Add a destination for each.")
    return plugin
