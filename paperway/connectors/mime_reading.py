"""A mail's sender, subject, text and attached files."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from email import errors, message_from_bytes, policy
from email.message import Message
from email.utils import collapse_rfc2231_value, getaddresses

from paperway.core.document import Document
from paperway.core.errors import DocumentError
from paperway.core.options import known_encoding

_DAMAGE = {
    errors.CloseBoundaryNotFoundDefect: "it is cut short",
    errors.StartBoundaryNotFoundDefect: "its parts cannot be found",
    errors.NoBoundaryInMultipartDefect: "its parts cannot be found",
    errors.InvalidBase64LengthDefect: "a part's Base64 is cut short",
}
# What most headers hold. The general parser takes twenty times as long over it.
_ADDRESS = r"[\w+-]+(?:\.[\w+-]+)*@[\w-]+(?:\.[\w-]+)*"
_ONE_ADDRESS = re.compile(rf"({_ADDRESS})|[\w ]*<({_ADDRESS})>", re.ASCII)
_ENDINGS = {"message/rfc822": ".eml", "text/plain": ".txt", "text/html": ".html"}


class _PlainHeaders(policy.Compat32):
    """Headers as text. The default policy parses one anew at each look, and raises on some real ones."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        # With a blank after the word base64, the email package would leave a part encoded.
        unfolded = value.replace("\r", "").replace("\n", "").strip(" \t")
        if unfolded.isascii():
            return unfolded
        return unfolded.encode("ascii", "surrogateescape").decode(errors="replace")


class _Part(Message):
    """Keeps an enclosed mail as bytes. Parsed and written out again, it would not be the same."""

    def get_content_type(self) -> str:
        stated = super().get_content_type()
        return "application/octet-stream" if stated.startswith("message/") else stated


@dataclass
class Content:
    body: Document | None = None
    files: list[Document] = field(default_factory=list)
    """Each has the attribute `file_name`."""
    other_texts: list[Document] = field(default_factory=list)
    """Parts that are neither the body nor a file, such as the same text in HTML, or a list's footer."""


class Mail:
    def __init__(self, data: bytes) -> None:
        self._message = message = message_from_bytes(data, _Part, policy=_PlainHeaders())
        self.subject = _words(message.get("Subject", "")).strip()
        self.message_id = message.get("Message-ID", "").strip()

    def addresses(self, header: str) -> list[str]:
        """The bare addresses. A display name is whatever the sender likes."""
        values = self._message.get_all(header, [])
        if len(values) == 1 and (simple := _ONE_ADDRESS.fullmatch(values[0])):
            return [simple[1] or simple[2]]
        return [address for _, address in getaddresses(values) if address] if values else []

    def content(self) -> Content:
        content, texts = Content(), []
        for number, part in enumerate(self._message.walk()):
            data = None if part.is_multipart() else part.get_payload(decode=True)
            for defect in part.defects:
                if damage := _DAMAGE.get(type(defect)):
                    raise DocumentError(f"the mail is damaged: {damage}. getFrom: message takes it as it is")
            if not isinstance(data, bytes):
                continue
            media_type, name = Message.get_content_type(part), _file_name(part)
            attributes = {"file_name": name or f"part-{number}{_ENDINGS.get(media_type, '')}"}
            document = Document(data, media_type, _encoding(part), attributes)
            is_text = not name and part.get_content_disposition() != "attachment"
            if is_text and media_type in ("text/plain", "text/html"):
                texts.append(document)
                continue
            content.files.append(document)
            if is_text and part is self._message:
                # Programs mail XML or EDI as the one and only part.
                content.body = document
        if texts:
            content.body = min(texts, key=lambda it: (not it.body.strip(), it.media_type != "text/plain"))
            content.other_texts = [it for it in texts if it is not content.body and it.body.strip()]
        return content


def _words(text: str) -> str:
    """Text with its encoded words decoded."""
    if "=?" not in text:
        return text
    return str(policy.default.header_factory("Subject", text)).encode(errors="replace").decode()


def _file_name(part: Message) -> str:
    """The name without any folder, since the sender chose it."""
    found = [
        value
        for header, wanted in (("Content-Disposition", "filename"), ("Content-Type", "name"))
        if wanted in part.get(header, "").lower()
        for key, value in part.get_params([], header)
        if key.lower() == wanted and value
    ]
    # Senders that give both forms put an ASCII stand-in into the plain one.
    name = collapse_rfc2231_value(min(found, key=lambda it: isinstance(it, str))) if found else ""
    name = re.sub(r"[\x00-\x1f\x7f-\x9f]", "_", re.split(r"[/\\]", _words(name))[-1]).strip()
    return name if name.strip(".") else ""


def _encoding(part: Message) -> str | None:
    with suppress(ValueError):
        if (charset := part.get_content_charset()) not in (None, "us-ascii"):
            return known_encoding(str(charset))
    return None
