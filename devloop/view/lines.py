"""A styled line, and making any text safe for a terminal."""

import re

# Pieces of text, each with a rich style. Text is never parsed for markup.
Line = list[tuple[str, str]]

_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Control characters spelt out, so that no manifest can drive the terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def plain(line: Line) -> str:
    return visible("".join(text for text, _ in line))


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
