"""All that might be a value in an env file, however malformed."""

import codecs
import re
from collections.abc import Iterator

from devloop.manifests.masking.looks import is_ordinary

_ENTRY = re.compile(
    r"(?:#\s*)?(?:(?:export|set)\s+)?(?P<key>[\w.-]+)(?:\s*[=:]\s*|\s+)(?P<value>.*)"
)
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+|[A-Z]+\d?")


def decoded(data: bytes) -> str:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")


def entries_in(text: str) -> Iterator[tuple[str, str]]:
    """Keys with values. A line that is no entry may be a stray value, or the rest of a long one."""
    for line in filter(None, map(str.strip, text.splitlines())):
        entry = _ENTRY.fullmatch(line)
        if line.startswith("#") and not (entry and line[entry.end("key")] == "="):
            continue
        if entry is None:
            if not _VARIABLE.fullmatch(line):
                yield from (("", line), ("", line.lstrip("=:").strip("\"'")))
            continue
        key, value = entry["key"], entry["value"]
        # Readers differ on comments, on quotes that are not closed and on bytes that are not UTF-8.
        readings = {value, value.partition(" #")[0].strip().strip("\"'"), *value.split("\ufffd")}
        yield from ((key, reading) for reading in readings)
        if not value.strip("=") and is_stray_value(key):
            yield "", key


def is_stray_value(key: str) -> bool:
    """A line without `=`, or base64 that ends in one, becomes a key."""
    return not _VARIABLE.fullmatch(key) and not is_ordinary(key)
