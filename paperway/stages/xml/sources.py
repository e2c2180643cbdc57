"""A stylesheet, query or schema with the files that it refers to. Reading them puts them in the revision."""

from urllib.parse import unquote, urlsplit

from lxml import etree

from paperway.core import xml
from paperway.core.body import Body
from paperway.core.errors import DocumentError
from paperway.core.files import ProjectFile


class Sources:
    """Faults are ValueError, with their place."""

    def __init__(self, file: ProjectFile, source: bytes) -> None:
        self.main = file.path
        self.contents = {file.path: source}
        self.references: dict[tuple[str, str], str] = {}
        """The path that each (referring path, reference) stands for."""

    def fetch(self, origin: ProjectFile, reference: str, place: str) -> ProjectFile:
        if urlsplit(reference).scheme or reference.startswith("/"):
            raise ValueError(f"{place}: {reference} is not a relative path. Copy the file into the project")
        file = origin.beside(unquote(reference)) if reference else origin
        file.refuse_dot_file(f"{place}: ")
        try:
            if file.path not in self.contents:
                self.contents[file.path] = file.read()
        except OSError as error:
            raise ValueError(f"{place}: cannot read {file}: {error.strerror}") from None
        self.references[origin.path, reference] = file.path
        return file

    def parse(self, path: str) -> etree._Element:
        try:
            return xml.parse(Body(self.contents[path]), None)
        except DocumentError as error:
            raise ValueError(f"{path}: {error}") from None
