"""An SMTP server in this process, which keeps the mail that it is given."""

import asyncio
import ssl
from typing import Any, Self

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult, Envelope

from devtools.server import HOST, free_port


class MailSink:
    """With a `password`, it takes mail only after a sign-in. The password also serves as a bearer token.

    `habits` are aiosmtpd's options.
    """

    def __init__(
        self, authority: trustme.CA, security: str = "starttls", password: str | None = None, **habits: Any
    ) -> None:
        self.port, self._password = free_port(), password
        self.mails: list[Envelope] = []
        self.refusals: dict[str, str] = {}
        """The reply to give for a recipient."""
        self.confirmation = 0.0, "250 OK"
        """How long to think over a whole mail, and what to say then."""
        self.conversation: list[str] = []
        """Each client's name for itself, and QUIT."""
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(HOST).configure_cert(tls)
        self._options: dict[str, Any] = {
            "ssl_context": tls if security == "tls" else None,
            "tls_context": tls if security == "starttls" else None,
            "require_starttls": security == "starttls",
            "auth_required": bool(password),
            "authenticator": self._check,
            "data_size_limit": 0,
            "server_hostname": "localhost",
            **habits,
        }
        self._controller: Controller | None = None
        self._served: set[SMTP] = set()

    def _check(
        self, server: SMTP, session: Any, envelope: Envelope, mechanism: str, given: Any
    ) -> AuthResult:
        return AuthResult(success=given.password.decode() == self._password, handled=False)

    async def auth_XOAUTH2(self, server: SMTP, arguments: list[str]) -> AuthResult:
        given = await server.challenge_auth("")
        success = isinstance(given, bytes) and given.endswith(f"\1auth=Bearer {self._password}\1\1".encode())
        return AuthResult(success=success, handled=False)

    async def handle_RCPT(
        self, server: SMTP, session: Any, envelope: Envelope, address: str, options: Any
    ) -> str:
        self._served.add(server)
        envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server: SMTP, session: Any, envelope: Envelope) -> str:
        self.mails.append(envelope)
        self.conversation.append(session.host_name)
        delay, reply = self.confirmation
        if delay:
            await asyncio.sleep(delay)
        return reply

    async def handle_QUIT(self, server: SMTP, session: Any, envelope: Envelope) -> str:
        self.conversation.append("QUIT")
        return "221 Bye"

    def start(self) -> Self:
        self._controller = Controller(self, HOST, self.port, ready_timeout=30, **self._options)
        self._controller.start()
        return self

    def stop(self) -> None:
        controller, self._controller = self._controller, None
        if controller:
            # The controller leaves open connections as they are.
            for server in self._served:
                if server.transport:
                    controller.loop.call_soon_threadsafe(server.transport.abort)  # type: ignore[attr-defined]
            self._served.clear()
            controller.stop()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *error: object) -> None:
        self.stop()
