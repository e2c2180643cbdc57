"""The media type of a document, from its name or from what its sender stated."""

import mimetypes
import posixpath

from paperway.core.document import BINARY, XML, Document

# What S3 and curl fill in when the sender gave no type.
_UNSTATED = {BINARY, "binary/octet-stream", "application/x-www-form-urlencoded"}

# For each type that stages make: its ending, and the endings that cannot be right for it. Senders state
# loose types, such as application/zip for an xlsx file or text/plain for XML; those keep their names.
_TEXTS = {".xml", ".json", ".csv", ".html", ".htm", ".svg", ".fo", ".txt"}
_SHEETS = {".xls", ".xlsx", ".ods"}
_MADE = {
    XML: (".xml", {".json", ".csv", *_SHEETS}),
    "text/xml": (".xml", {".json", ".csv", *_SHEETS}),
    "application/json": (".json", {".xml", ".csv", *_SHEETS}),
    "text/csv": (".csv", {".xml", ".json", *_SHEETS}),
    "text/html": (".html", {".xml", ".json", ".csv", *_SHEETS}),
    "application/pdf": (".pdf", _TEXTS | _SHEETS),
    "application/postscript": (".ps", _TEXTS | _SHEETS),
    "image/png": (".png", _TEXTS | _SHEETS),
    "image/jpeg": (".jpg", _TEXTS | _SHEETS),
    "image/tiff": (".tiff", _TEXTS | _SHEETS),
    "application/zip": (".zip", {".pdf", *_TEXTS}),
    "application/gzip": (".gz", {".pdf", *_TEXTS, *_SHEETS}),
}


def guess(name: str, stated: str | None = None) -> str:
    """The type that the sender stated or, failing that, the one that the name's ending stands for."""
    if stated and stated not in _UNSTATED:
        return stated
    return _BY_ENDING.get(name[name.rfind(".") :].lower(), BINARY)


def ending(media_type: str) -> str:
    """For the name of a file of this type. It may be empty."""
    plain = parse(media_type)[0] or ""
    return ".xml" if plain == XML else mimetypes.guess_extension(plain) or ""


def file_name(document: Document) -> str:
    """The name to send it under: `file_name`, with a new ending if it has been converted since it was fed."""
    right, wrong = _MADE.get(document.media_type, ("", ()))
    name = str(document.attributes.get("file_name") or f"document{right}")
    stem, old = posixpath.splitext(name)
    if old.lower() not in wrong:
        return name
    return (name if right == ".gz" else stem) + right


def parse(header: str | None) -> tuple[str | None, str | None]:
    """The media type and the charset in a Content-Type header."""
    media_type, *parameters = (header or "").split(";")
    pairs = (parameter.partition("=") for parameter in parameters)
    charset = next((value.strip(' "') for key, _, value in pairs if key.strip().lower() == "charset"), None)
    return media_type.strip().lower() or None, charset or None


# Python's own table, unlike the system's, is the same on every machine.
_BY_ENDING = mimetypes.MimeTypes().types_map[True] | {".xml": XML}
