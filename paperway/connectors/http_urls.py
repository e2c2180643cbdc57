"""Where a request goes: a stage's address, joined to its resource's."""

from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlencode

import httpx

from paperway.connectors import http_faults
from paperway.core import secrets
from paperway.core.errors import DocumentError


def locate(base: str | None, address: str, query: Mapping[str, str]) -> httpx.URL:
    absolute = address.lower().startswith(("http://", "https://"))
    if not base and not absolute:
        raise DocumentError(
            "the url must start with http:// or https://, unless its resource has a url",
            kind="configuration",
        )
    url = _parse(address) if absolute or not base else _parse_base(base)
    if base and absolute and origin(url) != origin(_parse_base(base)):
        raise DocumentError(
            f"{http_faults.shown(url)} is not on the resource's server, which alone gets its credentials",
            kind="configuration",
        )
    path, _, own_query = ("" if absolute else address).partition("#")[0].partition("?")
    if path:
        url = url.copy_with(path=f"{url.raw_path.decode().partition('?')[0].rstrip('/')}/{path.lstrip('/')}")
    if joined := "&".join(filter(None, (url.query.decode(), own_query, urlencode(query)))):
        url = _parse(f"{url.copy_with(query=None, fragment=None)}?{joined}")
    return url


def _parse(address: str) -> httpx.URL:
    secrets.remember_url(address)
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        # httpx's own message quotes a piece of the URL, which may be a piece of its password.
        url = httpx.URL()
    if not url.host:
        raise DocumentError(
            "the url is not valid. Check its host and port, and percent-encode any password in it.",
            kind="configuration",
        )
    return url


_parse_base = lru_cache(maxsize=256)(_parse)


def origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
