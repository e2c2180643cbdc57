"""A zip archive of any number of entries, written in flat memory."""

import pickle
import posixpath
import re
import shutil
import sqlite3
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, cast

from paperway.core.body import Body, Spool

_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f:*?"<>|]')
_LONGEST_PART = 200
_SAFE = re.compile(r"(?:[\w .-]{0,99}\w/){0,9}[\w .-]{0,99}\w", re.ASCII)


def write_zip(spool: Spool, entries: Iterable[tuple[str, Body]]) -> None:
    """Write the entries in order. Their names are made safe to unpack, and unique."""
    with closing(_Directory()) as directory, zipfile.ZipFile(cast(Any, spool), "w") as archive:
        archive.filelist = archive.NameToInfo = cast(Any, directory)
        for name, body in entries:
            _add(archive, directory.unique(safe_name(name)), body)


def write_single(spool: Spool, name: str, body: Body) -> None:
    """The same for one entry, which needs no database for its directory."""
    with zipfile.ZipFile(cast(Any, spool), "w") as archive:
        _add(archive, safe_name(name), body)


def _add(archive: zipfile.ZipFile, name: str, body: Body) -> None:
    # The date stays at zip's earliest, so that the same parts always give the same bytes.
    entry = zipfile.ZipInfo(name)
    entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, body.size
    entry.external_attr = 0o100644 << 16
    with body.open() as source, archive.open(entry, "w") as target:
        shutil.copyfileobj(source, target)


def safe_name(name: str) -> str:
    if _SAFE.fullmatch(name):
        return name
    # Windows drops trailing dots and spaces, so ".. " climbs too.
    parts = (part.rstrip(". ") for part in re.split(r"[/\\]", _FORBIDDEN.sub("_", name)))
    kept = [part.encode()[-_LONGEST_PART:].decode(errors="ignore") for part in parts if part]
    return "/".join(kept[-20:]) or "part"


class _Directory:
    """Stands in for the list and the map in which ZipFile keeps every entry, and spills to disk."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE entries (entry BLOB)")
        self._database.execute("CREATE TABLE names (name TEXT PRIMARY KEY, uses INTEGER) WITHOUT ROWID")
        self._count = 0

    def unique(self, name: str) -> str:
        """The name, numbered if it is taken even on a disk that ignores case."""
        count = "INSERT INTO names VALUES (?, 1) ON CONFLICT DO UPDATE SET uses = uses + 1 RETURNING uses"
        while True:
            (uses,) = self._database.execute(
                count, [unicodedata.normalize("NFC", name).casefold()]
            ).fetchone()
            if uses == 1:
                return name
            stem, extension = posixpath.splitext(name)
            name = f"{stem}-{uses}{extension}"

    def append(self, entry: zipfile.ZipInfo) -> None:
        self._database.execute("INSERT INTO entries VALUES (?)", [pickle.dumps(entry)])
        self._count += 1

    def __iter__(self) -> Iterator[zipfile.ZipInfo]:
        return (
            pickle.loads(row) for (row,) in self._database.execute("SELECT entry FROM entries ORDER BY rowid")
        )

    def __len__(self) -> int:
        return self._count

    def __contains__(self, name: object) -> bool:
        return False

    def __setitem__(self, name: str, entry: zipfile.ZipInfo) -> None:
        """`unique` has recorded the name already."""

    def close(self) -> None:
        self._database.close()
