"""Files on the user's own disk: their names as text, and the refusal when one cannot be written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from paperway.core.errors import UsageError


def readable_name(path: str) -> str:
    """A path may hold bytes that are not text."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


@contextmanager
def writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {error.filename or 'a file'}: {error.strerror}") from None
