"""An `http` resource's credentials, as headers and as a TLS context."""

import base64
import os
import ssl
import threading
import time
from contextlib import closing
from functools import lru_cache
from urllib.parse import quote_plus, urlencode

import httpx

from paperway.connectors import http_faults
from paperway.connectors.http import HttpResource
from paperway.connectors.http_connections import Connections
from paperway.connectors.http_headers import header_value
from paperway.core import secrets
from paperway.core.body import Body
from paperway.core.errors import DocumentError, PassingFault

_DEFAULT_TOKEN_SECONDS = 300


def basic(username: str, password: str) -> str:
    return "Basic " + secrets.remember(base64.b64encode(f"{username}:{password}".encode()).decode())


def in_url(url: httpx.URL) -> list[tuple[str, str]]:
    """The header for a user and password that are part of a URL."""
    return [("Authorization", basic(url.username, url.password))] if url.userinfo else []


def headers(resource: HttpResource, connections: Connections, refused: str | None = None) -> dict[str, str]:
    """The headers that sign a request in. `refused` is an Authorization that just got a 401."""
    found = {name: secret.reveal() for name, secret in resource.headers.items()}
    if resource.username and resource.password:
        found["Authorization"] = basic(resource.username, resource.password.reveal())
    elif resource.token:
        found["Authorization"] = f"Bearer {resource.token.reveal()}"
    elif resource.token_url:
        identity = resource.token_url, resource.client_id, resource.client_secret, resource.scope
        grant = _grants.setdefault(
            (os.getpid(), *identity, resource.audience, resource.refresh_token), _Grant()
        )
        found["Authorization"] = grant.authorization(resource, connections, refused)
    return {name: header_value(name, value) for name, value in found.items()}


class _Grant:
    """One OAuth2 token, shared by a process's threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._value, self._renew_at = "", 0.0

    def authorization(self, resource: HttpResource, connections: Connections, refused: str | None) -> str:
        # Behind a token endpoint that hangs, threads would queue up until their stage timed out.
        if not self._lock.acquire(timeout=connections.connect_timeout or -1):
            raise PassingFault("no OAuth2 token: the token endpoint is slow to answer")
        try:
            if self._value == refused or time.monotonic() >= self._renew_at:
                token, seconds = _fetch_token(resource, connections)
                self._value, self._renew_at = f"Bearer {token}", time.monotonic() + 0.9 * seconds
            return self._value
        finally:
            self._lock.release()


_grants: dict[tuple[object, ...], _Grant] = {}


def _fetch_token(resource: HttpResource, connections: Connections) -> tuple[str, float]:
    assert resource.token_url and resource.client_id and resource.client_secret
    secret = resource.client_secret.reveal()
    form = {"grant_type": "client_credentials", "scope": resource.scope, "audience": resource.audience}
    if resource.refresh_token:
        form |= {"grant_type": "refresh_token", "refresh_token": resource.refresh_token.reveal()}
    sent = {"Accept": "application/json", "Content-Type": "application/x-www-form-urlencoded"}
    if resource.client_authentication == "form":
        form |= {"client_id": resource.client_id, "client_secret": secret}
    else:
        sent["Authorization"] = basic(quote_plus(resource.client_id), quote_plus(secret))
    content = [Body(urlencode({name: value for name, value in form.items() if value}).encode())]
    url, context = httpx.URL(resource.token_url), tls(resource, identified=True)
    try:
        response = connections.send("POST", url, [*sent.items(), *in_url(url)], content, context)
        with closing(response):
            response.read()
        if response.is_success:
            answer = response.json()
            seconds = float(answer.get("expires_in") or _DEFAULT_TOKEN_SECONDS)
            return secrets.remember(answer["access_token"].strip()), seconds
        fault = http_faults.refused(response)
    except httpx.RequestError as error:
        fault = http_faults.broken(httpx.Request("POST", url), error)
    except (ValueError, KeyError, TypeError, AttributeError):
        fault = DocumentError(f"{http_faults.shown(url)} gave no access_token", kind="configuration")
    fault.args = (f"no OAuth2 token: {fault}",)
    if isinstance(fault, PassingFault):
        fault.in_doubt = False  # The document itself has not been sent.
    raise fault


# Loading the authorities is slow, and a stage's threads all ask at the same moment.
_loading = threading.Lock()


def tls(resource: HttpResource, *, identified: bool) -> ssl.SSLContext:
    """Whom to trust and, if `identified`, the certificate to show. Renewed files give a new context."""
    certificate = (resource.cert_file, resource.key_file) if identified else (None, None)
    files = [name for name in (resource.ca_file, *certificate) if name]
    password = resource.key_password.reveal() if resource.key_password else ""
    try:
        changed = tuple(map(os.path.getmtime, files))
        with _loading:
            return _context(resource.ca_file, *certificate, password, changed)
    except OSError as error:
        raise DocumentError(
            f"cannot load {' and '.join(files)}: {error}. Check the paths, the PEM form and keyPassword.",
            kind="configuration",
        ) from None


@lru_cache(maxsize=64)
def _context(
    authorities: str | None, certificate: str | None, key: str | None, password: str, _changed: object
) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=authorities) if authorities else httpx.create_ssl_context()
    if certificate:
        context.load_cert_chain(certificate, key, password)
    return context
