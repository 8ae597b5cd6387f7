"""The ways in which programs write one value."""

import base64
import json
from urllib.parse import quote, quote_plus

# Past this, a value is a file's content, which is not put in URLs or on command lines.
_LONGEST_INLINE = 512
_BASE64_LINE = 76
_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&"}


def escaped(value: str) -> set[str]:
    """As it is, and inside JSON, YAML, Python, a shell's quotes or a URL."""
    as_json = json.dumps(value, ensure_ascii=False)[1:-1]
    found = {value, as_json, json.dumps(value)[1:-1], as_json.translate(_GO_ESCAPES)}
    if len(value) <= _LONGEST_INLINE and not (value.isascii() and value.isalnum()):
        data = value.encode(errors="replace")
        found |= {repr(value)[1:-1], value.replace("'", "''"), value.replace("'", "'\"'\"'")}
        found |= {quote(data), quote(data, safe=""), quote_plus(data)}
    return found


def encoded(value: str) -> set[str]:
    """In base64: alone, in the lines that `base64` prints, and inside a longer text."""
    data = value.encode(errors="replace")
    whole = base64.b64encode(data).decode()
    found = {whole}
    if len(whole) > _BASE64_LINE:
        lines = (whole[at : at + _BASE64_LINE] for at in range(0, len(whole), _BASE64_LINE))
        found.update(line for line in lines if len(line) >= 12)
    if 8 <= len(data) <= _LONGEST_INLINE:
        found.add(base64.b64encode(data + b"\n").decode())
        # Three bytes make four characters, so the encoding depends on where the value starts.
        for skipped in range(3):
            groups = (len(data) - skipped) // 3
            found.add(base64.b64encode(data[skipped : skipped + 3 * groups]).decode())
    return found
