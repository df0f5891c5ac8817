"""An SMTP server on loopback, with a login."""

import email
import email.policy
import logging

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.rtsp import free_port

RECIPIENT = "me@example.org"
# It would log the passwords that it is given, which tests look for in the log.
logging.getLogger("mail.log").disabled = True


class MailServer:
    """Use as a context manager. It knows one recipient, and any user with the password `hush`."""

    def __init__(self):
        self.port = free_port()
        self.mails = []
        self._controller = Controller(
            self,
            hostname="127.0.0.1",
            port=self.port,
            server_hostname="mail.test",
            authenticator=lambda *given: AuthResult(
                success=given[-1].password == b"hush", handled=False
            ),
            auth_require_tls=False,
        )

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    def url(self, password="hush", to=RECIPIENT, scheme="mailto"):
        return f"{scheme}://me:{password}@127.0.0.1:{self.port}?from=cameras@example.org&to={to}"

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address != RECIPIENT:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"
