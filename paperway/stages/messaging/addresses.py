"""A template for mail addresses, in which a value cannot add a recipient or a header."""

import re
from typing import Any, NamedTuple

import idna

from paperway.core.context import Context
from paperway.core.document import Document
from paperway.core.templates import Template
from paperway.core.templates.script import Own
from paperway.core.templates.values import as_text, fault, shown

_ADDRESS = r"""[^\x00-\x20\x7f-\x9f<>()\[\]\\,;:@"]{1,64}@[\w.-]{1,253}"""
_MAILBOX = re.compile(rf"(?:([^<>@\x00-\x1f]*|\"[^<>\"\x00-\x1f]*\" *)<({_ADDRESS})>|({_ADDRESS}))")


class Address(NamedTuple):
    name: str
    address: str


class AddressTemplate(Template[list[Address]]):
    """Addresses are separated by the author's own commas or semicolons, or are the items of a list."""

    def _prepare(self, kind: Any) -> None:
        self.render = self._addresses
        if self.script.constant is not None:
            self._fix(_read([Own(self.script.constant)]))

    def _addresses(self, document: Document, context: Context) -> list[Address]:
        try:
            return _read(self.script.pieces(document, context))
        except ValueError as error:
            raise fault(f"cannot fill in {shown(self.source)}: {error}") from None


def _read(pieces: Any) -> list[Address]:
    entries, quoted = [""], False
    for piece in pieces:
        if isinstance(piece, list):
            entries += [*map(as_text, piece), ""]
        elif type(piece) is not Own:
            entries[-1] += as_text(piece)
        else:
            for character in piece:
                quoted ^= character == '"'
                if character in ",;" and not quoted:
                    entries.append("")
                else:
                    entries[-1] += character
    return [_address(entry.strip()) for entry in entries if entry.strip()]


def _address(entry: str) -> Address:
    if match := _MAILBOX.fullmatch(entry):
        local, _, domain = (match[2] or match[3]).partition("@")
        try:
            # Python's own codec follows older rules, which turn straße.de into another owner's strasse.de.
            encoded = domain.encode("idna") if domain.isascii() else idna.encode(domain, uts46=True)
            return Address((match[1] or "").strip(' "'), f"{local}@{encoded.decode()}")
        except UnicodeError:
            pass
    raise ValueError(
        f"{shown(entry)} is not one mail address, such as ann@example.com or Ann <ann@example.com>. "
        "An attribute that holds several must be a list"
    )
