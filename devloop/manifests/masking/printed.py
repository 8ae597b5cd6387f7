"""Secrets and private keys that a program prints, recognised a line at a time.

kubectl prints `data` before `kind`, and a log cannot wait for the rest. So a value under `data`
counts as secret if it is base64, whatever the kind turns out to be.
"""

import base64
import re
from collections.abc import Callable

from devloop.manifests.masking.looks import HIDDEN, is_ordinary, unquoted

_KIND = re.compile(r"""[\s-]*["']?kind["']?: *["']?(\w+)""")
_INLINE_SECRET = re.compile(r"""\bkind\\?["']?: *\\?["']?Secret\b""")
_SECTION = re.compile(r"""([\s-]*)["']?(data|stringData)["']?: *+\{?\s*+$""")
_ENTRY = re.compile(r"""(\s*["']?([\w.-]+)["']?:(?: +|$))(.*?)(,?)$""")
_INLINE_SECTION = re.compile(
    r"""\b(data|stringData)\\?["']?: *\{((?:\\.|"(?:[^"\\]|\\.)*"|[^{}])*+)\}"""
)
_INLINE_ENTRY = re.compile(
    r"""([\w.-]+)(\\?["']?: *)("(?:[^"\\]|\\.)*"|'[^']*'|\\".*?\\"|[^\s,]+)"""
)
_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2}")
_BLOCK_MARK = re.compile(r"[|>][-+\d]*|")


class PrintedSecrets:
    """Follows the lines of one program. `learn` gets the field, key and value of each that it hides."""

    def __init__(self, learn: Callable[[str, str, str], None]) -> None:
        self._learn = learn
        self._in_object = self._in_private_key = False
        # What the lines of this object have shown so far.
        self._is_secret = self._had_section = self._follows_kind = False
        # The open `data` or `stringData`: its name, its indentation and that of its keys.
        self._section, self._depth, self._key_depth = "", 0, 0
        self._in_hidden_value = False

    def mask(self, line: str) -> str:
        if self._in_private_key or "PRIVATE KEY-----" in line:
            return self._private_key(line)
        if self._section and line.strip():
            if (depth := len(line) - len(line.lstrip())) > self._depth:
                return self._in_section(line, depth)
            self._section = ""
        self._follow_kind(line)
        if "data" not in line and "stringData" not in line:
            return line
        if section := _SECTION.match(line):
            self._section, self._depth, self._key_depth = section[2], len(section[1]), 0
            self._had_section = True
            return line
        is_secret = bool(_INLINE_SECRET.search(line)) or (self._is_secret and line[0] != "{")
        if is_secret or "apiVersion" in line or "stringData" in line:
            return _INLINE_SECTION.sub(lambda found: self._inline(found, is_secret), line)
        return line

    def _follow_kind(self, line: str) -> None:
        if line.startswith("---"):
            self._in_object = self._is_secret = self._had_section = False
        elif "apiVersion" in line:
            self._in_object, self._had_section = True, False
            self._is_secret &= self._follows_kind
        kind = _KIND.match(line) if "kind" in line else None
        if kind:
            # A kind that comes after the data says nothing of the next object's.
            self._is_secret = kind[1] == "Secret" and not self._had_section
        self._follows_kind = bool(kind)

    def _in_section(self, line: str, depth: int) -> str:
        self._key_depth = self._key_depth or depth
        entry = _ENTRY.match(line) if depth <= self._key_depth else None
        if entry is None:
            if not self._in_hidden_value:
                return line
            self._learn(self._section, "", line.strip())
            return line[:depth] + HIDDEN
        head, key, value, comma = entry.groups()
        if _BLOCK_MARK.fullmatch(value):
            self._in_hidden_value = self._is_secret or self._section == "stringData"
            return line
        self._in_hidden_value = self._hides(self._section, key, unquoted(value), self._is_secret)
        return head + HIDDEN + comma if self._in_hidden_value else line

    def _inline(self, section: re.Match[str], is_secret: bool) -> str:
        def masked(entry: re.Match[str]) -> str:
            is_hidden = self._hides(section[1], entry[1], entry[3].strip("\\\"'"), is_secret)
            return entry[1] + entry[2] + HIDDEN if is_hidden else entry[0]

        head = section[0][: section.start(2) - section.start()]
        return head + _INLINE_ENTRY.sub(masked, section[2]) + "}"

    def _hides(self, section: str, key: str, value: str, is_secret: bool) -> bool:
        if section == "data" and not is_secret:
            if len(value) % 4 or not _BASE64.fullmatch(value):
                return False
            text = base64.b64decode(value).decode(errors="replace")
            is_text = "\ufffd" not in text and "".join(text.split()).isprintable()
            if not self._in_object:
                return is_text and len(value) > 4
            if not is_text and "=" not in value and is_ordinary(value):
                return False
        if HIDDEN not in value:
            self._learn(section, key, value)
        return True

    def _private_key(self, line: str) -> str:
        if "PRIVATE KEY-----" in line:
            self._in_private_key = "-----END" not in line
            # With its line breaks escaped, a whole key is on one line.
            return re.sub(
                r"(BEGIN [A-Z ]*PRIVATE KEY-----).{16,}?(?=-----END|$)", rf"\1{HIDDEN}", line
            )
        if _BASE64.fullmatch(body := line.strip()):
            self._learn("stringData", "", body)
            return line.replace(body, HIDDEN)
        self._in_private_key = not body or body.startswith(("Proc-Type:", "DEK-Info:"))
        return line
