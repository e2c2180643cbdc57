"""One thread's connections to an HTTP service: signing in, and following redirects safely."""

import logging
import ssl
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from paperway.connectors import http_credentials, http_faults, http_urls
from paperway.connectors.http import HttpResource
from paperway.core import limits
from paperway.core.body import Body, Spool
from paperway.core.errors import DocumentError, PassingFault

_CONNECT_SECONDS = 10.0
_MOST_REDIRECTS = 10
_HARMLESS_HEADERS = {"accept", "accept-language", "content-type", "idempotency-key", "user-agent"}

# httpx logs every URL with its query, which may hold a key.
logging.getLogger("httpx").setLevel(logging.WARNING)


@dataclass(frozen=True)
class Request:
    """What to send. Unlike a stream, `content` can be sent again after a redirect or a 401."""

    method: str
    url: httpx.URL
    headers: Mapping[str, str] = field(default_factory=dict)
    content: Sequence[Body] = ()
    confidential: bool = False
    """The content may hold credentials, as a form's does."""


class Session:
    def __init__(self, resource: HttpResource, timeout: float) -> None:
        self._resource = resource
        self._timeout = httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS))
        self._clients: dict[ssl.SSLContext, httpx.Client] = {}

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()

    def locate(self, address: str, query: Mapping[str, str]) -> httpx.URL:
        """The URL for an address that is absolute, or below the resource's."""
        return http_urls.locate(self._resource.url, address, query)

    @contextmanager
    def exchange(self, request: Request, follow: bool, accepted: Collection[int]) -> Iterator[httpx.Response]:
        """The open response, if it is a 2xx or `accepted`. Anything else is raised as a fault."""
        home, handled = http_urls.origin(request.url), False
        try:
            for _ in range(_MOST_REDIRECTS + 1):
                with closing(self._send(request, at_home=http_urls.origin(request.url) == home)) as response:
                    if response.is_success or response.status_code in accepted:
                        yield response
                        return
                    if not (follow and response.next_request):
                        raise http_faults.refused(response)
                    handled |= response.status_code == 303
                    request = _redirected(request, response, response.next_request.url, home)
        except httpx.RequestError as error:
            fault = http_faults.broken(httpx.Request(request.method, request.url), error)
        except DocumentError as error:
            fault = error
        else:
            where = http_faults.shown(request.url)
            fault = DocumentError(f"more than {_MOST_REDIRECTS} redirects, the last to {where}", kind="http")
        if isinstance(fault, PassingFault):
            fault.in_doubt |= handled
        raise fault from None

    def authorization(self) -> str:
        """The resource's Authorization, for protocols that borrow HTTP's tokens."""
        return http_credentials.headers(self._resource, self._client(True))["Authorization"]

    def _send(self, request: Request, at_home: bool, refused: str | None = None) -> httpx.Response:
        client, url = self._client(at_home), request.url
        headers = httpx.Headers(client.headers, encoding="utf-8")
        if at_home:
            if url.userinfo:
                headers["Authorization"] = http_credentials.basic(url.username, url.password)
            for name, value in http_credentials.headers(self._resource, client, refused).items():
                headers[name] = value
        for name, value in request.headers.items():
            if at_home or name.lower() in _HARMLESS_HEADERS:
                headers[name] = value
        if request.content:
            headers["Content-Length"] = str(sum(piece.size for piece in request.content))
        built = httpx.Request(
            request.method,
            url.copy_with(userinfo=b"") if url.userinfo else url,
            headers=headers,
            content=_blocks(request.content) if request.content else None,
        )
        response = client.send(built, stream=True)
        if response.status_code == 401 and at_home and self._resource.token_url and not refused:
            response.close()
            return self._send(request, at_home, headers["Authorization"])
        return response

    def _client(self, identified: bool) -> httpx.Client:
        context = http_credentials.tls(self._resource, identified=identified)
        if context not in self._clients:
            self._clients[context] = httpx.Client(
                verify=context,
                proxy=self._resource.proxy,
                timeout=self._timeout,
                headers={"User-Agent": "Paperway"},
                # One document's cookies must not go out with the next.
                cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            )
        return self._clients[context]


def download(response: httpx.Response, most: int) -> Body:
    spool = Spool()
    for block in response.iter_bytes():
        spool.write(block)
        if spool.size > most:
            raise DocumentError(
                f"the answer from {http_faults.shown(response.url)} has more than "
                f"{most:,} bytes. Raise maxResponseSize if that is expected.",
                kind="limit",
            )
    return spool.finish()


def _redirected(request: Request, response: httpx.Response, url: httpx.URL, home: object) -> Request:
    target, status = http_faults.shown(url), response.status_code
    if request.url.scheme == "https" and url.scheme != "https":
        raise http_faults.refused(response, f"It leads to {target}, which is not encrypted.")
    if request.method in ("GET", "HEAD"):
        return replace(request, url=url)
    if status == 303:
        kept = {name: value for name, value in request.headers.items() if name.lower() != "content-type"}
        return Request("GET", url, kept)
    if status in (301, 302):
        # Browsers go on with a GET, which would report success for a document that nobody took.
        raise http_faults.refused(
            response,
            f"If the service has moved, set url to {target}. If this is how it confirms a document, "
            f"add {status} to acceptStatus.",
        )
    if request.confidential and http_urls.origin(url) != home:
        raise http_faults.refused(response, f"A form is not sent on to another server. Set url to {target}.")
    return replace(request, url=url)


def _blocks(content: Sequence[Body]) -> Iterator[bytes]:
    for piece in content:
        with piece.open() as stream:
            while block := stream.read(limits.MIB):
                yield block
