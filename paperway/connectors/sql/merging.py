"""Many runs of one plain statement, as a few longer ones. Their values stay bound.

Only statements that hold nothing but names, constants and parameters are merged: a subquery, a function
or a conflict clause may depend on what the run before it did.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count
from operator import length_hint
from typing import Any

from paperway.core import limits
from paperway.core.templates.sql import Statement

# Well below each database's limit on parameters, and the length at which MariaDB plans IN as a join.
MOST_VALUES = 500
_MOST_SIZE = 128 * limits.KIB

_NAME = r"""(?:[\w.]|"\w+"|`\w+`)++"""
_MARK = r"(?:\?|\$\d+)"
_CONSTANT = r"(?:-?\d+|'[^'?$\\]*'|NULL|TRUE|FALSE|DEFAULT|CURRENT_TIMESTAMP|now\(\))"
_CELL = rf" *(?:{_MARK}|{_CONSTANT})(?:::\w+)? *"
_FIXED = rf" *{_NAME} *= *{_CONSTANT} *"
_INSERT = re.compile(
    rf"(?i)(INSERT INTO {_NAME} *(?:\((?: *{_NAME} *,?)+\))? *VALUES *)(\({_CELL}(?:,{_CELL})*\))"
)
_BY_KEY = re.compile(
    rf"(?i)((?:UPDATE {_NAME} SET {_FIXED}(?:,{_FIXED})*|DELETE FROM {_NAME}) WHERE (?:{_FIXED} AND )*"
    rf"{_NAME}) *= *({_MARK})((?: AND {_FIXED})*)"
)


def merged(statements: Sequence[Statement]) -> Sequence[Statement]:
    """Statements with the same effect. A mix stays as it is: one may ask for the id that another drew."""
    if len(statements) < 2 or not statements[0].values or len({it.text for it in statements}) > 1:
        return statements
    text = statements[0].text
    if found := _INSERT.fullmatch(text):
        head, item, tail = found[1], found[2], ""
    elif (found := _BY_KEY.fullmatch(text)) and _distinct([it.values[0] for it in statements]):
        head, item, tail = f"{found[1]} IN (", found[2], f"){found[3]}"
    else:
        return statements
    return [Statement(head + _repeated(item, rows) + tail, values) for rows, values in _runs(statements)]


def _distinct(keys: list[Any]) -> bool:
    """Other types, and a mix of them, may compare differently in a list."""
    return set(map(type, keys)) in ({int}, {str}) and len(set(keys)) == len(keys)


def _runs(statements: Sequence[Statement]) -> Iterator[tuple[int, list[Any]]]:
    """How many statements go into each merged one, and their values."""
    width = len(statements[0].values)
    values: list[Any] = []
    size = 0
    for statement in statements:
        for value in statement.values:
            size += length_hint(value)
        values += statement.values
        if size > _MOST_SIZE or len(values) >= MOST_VALUES:
            yield len(values) // width, values
            values, size = [], 0
    if values:
        yield len(values) // width, values


@lru_cache(maxsize=256)
def _repeated(item: str, times: int) -> str:
    numbers = count(1)
    return re.sub(r"\$\d+", lambda _: f"${next(numbers)}", ",".join([item] * times))
