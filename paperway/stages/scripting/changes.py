"""What a script did to its document, in either language."""

import re
from typing import Any, Protocol

import msgspec

from paperway.core.document import Document
from paperway.core.errors import DocumentError

_JAVA = re.compile(r"\b(java|javax|org|com|Packages|Java|JavaImporter|importPackage|importClass|bsf)\b")


class Changes(msgspec.Struct):
    attributes: dict[str, Any] = {}
    attachments: dict[str, bytes] = {}
    body: bytes | None = None
    text: str | None = None
    encoding: str | None = None
    """Given if `body` was set as text, and is encoded already."""
    media_type: str | None = None
    notes: list[str] = []

    def applied_to(self, document: Document) -> Document:
        result = document.with_attributes(self.attributes) if self.attributes else document
        if self.attachments:
            added = {
                name: _known(data, document) or Document(data) for name, data in self.attachments.items()
            }
            kept = {name: it for name, it in result.attributes.items() if name not in added}
            result = result.replace(attributes=kept, attachments=document.attachments | added)
        if self.text is not None:
            result = result.replace(text=self.text)
        elif self.encoding:
            result = result.replace(body=self.body, encoding=self.encoding)
        elif self.body is not None:
            new = _known(self.body, document) or document.replace(body=self.body)
            result = Document(
                new.content, new.media_type, new.encoding, result.attributes, result.attachments
            )
        return result.replace(media_type=self.media_type) if self.media_type else result


def _known(data: bytes, document: Document) -> Document | None:
    """Bytes that were only moved keep their type and encoding, and are not stored again."""
    for it in (document, *document.attachments.values()):
        if it.size == len(data) and it.body == data:
            return Document(it.content, it.media_type, it.encoding)
    return None


class Engine(Protocol):
    """One thread's compiled script. Making one raises ValueError for a faulty script."""

    def run(self, document: Document) -> Changes: ...


def failure(place: str, message: str) -> DocumentError:
    missing = message.startswith(("ReferenceError", "NameError", "ModuleNotFoundError"))
    hint = (
        ". Java classes cannot be used here: use the language's own"
        if missing and _JAVA.search(message)
        else ""
    )
    return DocumentError(f"{place}: {message[:1000]}{hint}", kind="script")


def past(option: str) -> DocumentError:
    return DocumentError(f'the script ran past its "{option}"', kind="limit")
