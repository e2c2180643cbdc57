"""Templates that name a place. The author's text fixes a folder or host, and data stays below it."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from paperway.core.context import Context
from paperway.core.document import Document
from paperway.core.templates.script import Own
from paperway.core.templates.template import Template
from paperway.core.templates.values import as_text, shown, unfilled

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_CLIMB = re.compile(r"(?:\A|[/\\])\.\.?(?:[/\\]|\Z)")
_MARKUP = re.compile(r"[{$#]")
_UNTIDY = re.compile(r"/\.?(?:/|\Z)")
_ORIGIN = re.compile(r"(?i:(https?)://[^\s/?#\\]+([/?#]|\Z)|s3://[\w.-]+(/|\Z))")


def _head(pieces: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """The author's text before the first data, and the pieces from there on."""
    head = ""
    for index, piece in enumerate(pieces):
        if type(piece) is not Own:
            return head, pieces[index:]
        head += piece
    return head, ()


def _folder(head: str) -> str:
    return head[: head.rfind("/") + 1]


def _below(head: str, rest: Sequence[Any], escape: Callable[[Any], str] = as_text) -> str:
    """The path after the last slash of `head`. Raises ValueError unless it stays below that folder."""
    path = head[head.rfind("/") + 1 :]
    blank = False
    for piece in rest:
        own = type(piece) is Own
        text = piece if own else escape(piece)
        if blank and text.startswith("."):
            raise ValueError("an empty value leaves a name blank")
        blank = not text and (not path or path[-1] == "/")
        path += text
    if not path.isprintable() and _CONTROL.search(path):
        raise ValueError(f"{shown(path)} holds a line break or another control character")
    if _CLIMB.search(path):
        raise ValueError(f'{shown(path)} has "." or ".." as a name, and could leave the folder')
    if not path or path[0] == "/" or "//" in path or (path[-1] == "/" and (blank or not own)):
        raise ValueError(f"{shown(path)} has an empty name: a value is empty, or starts or ends with a slash")
    return path


class PathTemplate(Template[Path]):
    """An absolute path, inside the folder that the template's own text names.

    `constant` is the path as written, which may be relative.
    """

    def _prepare(self, kind: Any) -> None:
        self.render = self._path
        if self.script.constant is not None:
            if not self.script.constant or "\0" in self.script.constant:
                raise ValueError("this needs a path")
            self.constant = Path(self.script.constant)

    @property
    def written_folder(self) -> str | None:
        """The folder that the text starts with, perhaps relative. None if `env` or logic chooses it."""
        head = self.script.head
        if head is None and not (head := _MARKUP.split(self.source, maxsplit=1)[0]):
            return None
        return _folder(head)

    def folder(self, document: Document, context: Context) -> Path:
        """The folder that no document can leave."""
        head, _ = _head(self.script.pieces(document, context))
        return context.workdir / _folder(head)

    def _path(self, document: Document, context: Context) -> Path:
        return context.workdir / self.text(document, context)

    def absolute(self, document: Document, context: Context) -> str:
        """What `render` gives, as text. Making a Path costs more than filling in the template."""
        text = self.text(document, context)
        if not text.startswith("/"):
            text = os.path.join(context.workdir, text)
        return str(Path(text)) if _UNTIDY.search(text) else text

    def text(self, document: Document, context: Context) -> str:
        """The path as it is filled in, which may be relative."""
        if self.script.constant:
            return self.script.constant
        head, rest = _head(pieces := self.script.pieces(document, context))
        try:
            if pieces and pieces[0] == "" and head.startswith("/"):
                raise ValueError("its first variable is empty, so the path would start at the root")
            if rest:
                head = _folder(head) + _below(head, rest)
        except ValueError as error:
            raise unfilled(self.source, error) from None
        return head


class UrlTemplate(Template[str]):
    """An http(s):// or s3:// URL, in which data cannot change the host or bucket, or climb the path.

    In HTTP, data is percent-encoded. An S3 key is plain text, in which `?`, `#` and `%` mean nothing.
    """

    def _prepare(self, kind: Any) -> None:
        self.render = self._url
        if self.script.head is not None:
            _is_http(self.script.head, whole=self.script.constant is not None)
        if self.script.constant is not None:
            self._fix(self.script.constant)

    def _url(self, document: Document, context: Context) -> str:
        head, rest = _head(self.script.pieces(document, context))
        try:
            http = _is_http(head, whole=not rest)
            if not rest:
                return head
            return _http(head, rest) if http else _folder(head) + _below(head, rest)
        except ValueError as error:
            raise unfilled(self.source, error) from None


def _is_http(head: str, *, whole: bool) -> bool:
    match = _ORIGIN.match(head)
    if not match or not (whole or match[2] or match[3]):
        raise ValueError(
            "a URL starts with http://HOST/, https://HOST/ or s3://BUCKET/, written out or taken from env. "
            "A document cannot choose the host or bucket"
        )
    return bool(match[1])


def _quoted(value: Any) -> str:
    return quote(as_text(value), safe="")


def _http(head: str, rest: Sequence[Any]) -> str:
    texts = [piece if type(piece) is Own else _quoted(piece) for piece in rest]
    if "?" not in head and "#" not in head:
        in_path: list[Any] = []
        for piece in rest:
            if type(piece) is Own and (end := re.search("[?#]", piece)):
                in_path += [Own(piece[: end.start()])] if end.start() else []
                break
            in_path.append(piece)
        # Some servers decode %2F before they resolve "..".
        if _CLIMB.search(path := unquote(_below(head, in_path, _quoted))):
            raise ValueError(f'{shown(path)} has "." or ".." as a name, and could climb the path')
    return head + "".join(texts)
