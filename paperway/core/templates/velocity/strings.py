"""The methods of Java's String. They raise ValueError where Java throws."""

import re
from collections.abc import Callable
from typing import Any

from paperway.core.templates.values import as_text, replaced, shown, within_limit

_CONTROLS = "".join(map(chr, range(33)))
_GROUP = re.compile(r"\\(.)|\$(\d)", re.DOTALL)
_JAVA_ONLY = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\(\?<(?=\w)|\\.", re.DOTALL)


def _substring(text: str, start: Any, end: Any = None) -> str:
    start, end = int(start), len(text) if end is None else int(end)
    if not 0 <= start <= end <= len(text):
        raise ValueError(f"{shown(text)} has no characters from {start} to {end}")
    return text[start:end]


def _pattern(source: str) -> re.Pattern[str]:
    def respell(found: re.Match[str]) -> str:
        return re.escape(found[1]) if found[1] is not None else "(?P<" if found[0] == "(?<" else found[0]

    try:
        return re.compile(_JAVA_ONLY.sub(respell, source), re.ASCII)
    except (re.error, OverflowError) as error:
        raise ValueError(f"{shown(source)} is not a regular expression that works here: {error}") from None


def _substitute(text: str, pattern: str, replacement: str, count: int = 0) -> str:
    length = len(text)

    def grown(piece: str) -> str:
        nonlocal length
        within_limit(length := length + len(piece))
        return piece

    def filled(match: re.Match[str]) -> str:
        return _GROUP.sub(lambda it: it[1] or grown(match[int(it[2])] or ""), grown(replacement))

    return _pattern(pattern).sub(filled, text, count)


def _split(text: str, pattern: str, limit: int = 0) -> list[str]:
    parts: list[str] = []
    start = 0
    for match in _pattern(pattern).finditer(text):
        if 0 < limit <= len(parts) + 1:
            break
        if match.end():
            parts.append(text[start : match.start()])
            start = match.end()
            within_limit(64 * len(parts))
    parts.append(text[start:])
    while limit == 0 and text and parts and not parts[-1]:
        parts.pop()
    return parts


def _compare(text: str, other: str) -> int:
    differences = (ord(ours) - ord(theirs) for ours, theirs in zip(text, other, strict=False))
    return next(filter(None, differences), len(text) - len(other))


def _last_index(text: str, part: str, start: int | None = None) -> int:
    return text.rfind(part, 0, None if start is None else max(start + len(part), 0))


METHODS: dict[str, Callable[..., Any]] = {
    "length": len,
    "isEmpty": lambda text: not text,
    "isBlank": lambda text: not text.strip(),
    "trim": lambda text: text.strip(_CONTROLS),
    "strip": lambda text: text.strip(),
    "toUpperCase": str.upper,
    "toLowerCase": str.lower,
    "substring": _substring,
    "charAt": lambda text, index: _substring(text, index, int(index) + 1),
    "concat": lambda text, other: text + as_text(other),
    "contains": lambda text, part: part in text,
    "startsWith": lambda text, part, start=0: start >= 0 and text.startswith(part, start),
    "endsWith": lambda text, part: text.endswith(part),
    "indexOf": lambda text, part, start=0: text.find(part, max(start, 0)),
    "lastIndexOf": _last_index,
    "equalsIgnoreCase": lambda text, other: isinstance(other, str) and text.lower() == other.lower(),
    "compareTo": _compare,
    "compareToIgnoreCase": lambda text, other: _compare(text.lower(), str.lower(other)),
    "matches": lambda text, pattern: bool(_pattern(pattern).fullmatch(text)),
    "replace": lambda text, old, new: replaced(text, old, new),
    "replaceAll": lambda text, pattern, new: _substitute(text, pattern, new),
    "replaceFirst": lambda text, pattern, new: _substitute(text, pattern, new, 1),
    "split": _split,
}
