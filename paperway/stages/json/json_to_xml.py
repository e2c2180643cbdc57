"""JSON as XML."""

from functools import lru_cache
from typing import Any

from paperway.core import xml
from paperway.core.body import Spool
from paperway.core.context import Context
from paperway.core.document import XML, Document
from paperway.core.errors import DocumentError
from paperway.core.stage import Stage
from paperway.stages.json import values
from paperway.stages.markup import FORBIDDEN, Name, element_names, escape, quoted, unfit


class JsonToXml(Stage):
    """Convert JSON to XML. A key is an element, repeated for an array; `@name` is an attribute."""

    root_element: Name | None = "root"
    """The element around the whole. With `null`, the document's only key is the root."""

    item_element: Name = "item"
    """The element for the items of an array that has no key of its own."""

    def process(self, document: Document, context: Context) -> Document:
        value, root = values.parse(values.whole_text(document)), self.root_element
        if root is None:
            if type(value) is not dict or len(value) != 1:
                message = 'the document is not an object with one key, so it needs a "rootElement"'
                raise DocumentError(message, kind="malformed")
            [(key, value)] = value.items()
            [root] = element_names([key])
        pieces: list[str] = []
        try:
            self._write(root, value, pieces)
            text = "".join(pieces)
            if FORBIDDEN.search(text):
                _refuse(value, "")
        except RecursionError:
            raise values.too_deep() from None
        spool = Spool()
        spool.write(xml.DECLARATION)
        spool.write(text.encode())
        return Document(spool.finish(), XML, "utf-8", document.attributes, document.attachments)

    def _write(self, name: str, value: Any, pieces: list[str]) -> None:
        if type(value) is list:
            value = {self.item_element: value}
        if type(value) is not dict:
            pieces.append(f"<{name}>{escape(_text(value, name))}</{name}>")
            return
        attributes, children = _plan(tuple(value))
        written = "".join([f" {label}={quoted(_text(value[key], key))}" for key, label in attributes])
        pieces.append(f"<{name}{written}>")
        for key, child in children:
            item = value[key]
            if child is None:
                pieces.append(escape(_text(item, key)))
            elif type(item) is str:
                pieces.append(f"<{child}>{escape(item)}</{child}>")
            else:
                for each in item if type(item) is list else (item,):
                    self._write(child, each, pieces)
        pieces.append(f"</{name}>")


@lru_cache(maxsize=256)
def _plan(keys: tuple[str, ...]) -> tuple[list[tuple[str, str]], list[tuple[str, str | None]]]:
    """The attributes' and the children's keys and names. Text has no name."""
    marked = [key for key in keys if key.startswith("@")]
    others = [key for key in keys if not key.startswith("@")]
    labels = zip(marked, element_names([key[1:] for key in marked]), strict=True)
    names = zip(others, element_names(["" if key == "#text" else key for key in others]), strict=True)
    return (
        [(key, key[1:] if key in ("@xml:lang", "@xml:space") else label) for key, label in labels],
        [(key, None if key == "#text" else name) for key, name in names],
    )


def _text(value: Any, key: str) -> str:
    if type(value) in (dict, list):
        message = f'"{key}" holds {values.kind_of(value)}, and XML has room only for text there'
        raise DocumentError(message, kind="malformed")
    return values.as_text(value)


def _refuse(value: Any, path: str) -> None:
    if type(value) is dict:
        for key, item in value.items():
            _refuse(item, f"{path}.{key}")
    elif type(value) is list:
        for index, item in enumerate(value):
            _refuse(item, f"{path}[{index}]")
    elif type(value) is str and (match := FORBIDDEN.search(value)):
        raise unfit(path or ".", match[0])
