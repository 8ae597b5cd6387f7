"""Credentials that are recognised by what stands around them, in URLs, commands and settings."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from devloop.manifests.masking.looks import (
    HIDDEN,
    is_ordinary,
    is_secret_setting,
    is_switch,
    names_a_credential,
)

# A shell word. Its quotes may be escaped, as they are in a line of the Devfile.
_VALUE = r"""(?:\\?"(?P<double>[^"\n]*?)\\?"|'(?P<single>[^'\n]*)'|(?P<bare>[^\s"'`]+))"""
# Between two arguments, on a command line or in a list.
_GAP = r"""(?:["'], *["']| +)"""
_KEY = r"(?P<key>[\w.\[\]-]{1,100})"

# A password may hold a bare `@` or `/`. In `host:5000/app@sha256:...` there is none.
_USERINFO = re.compile(
    r"""://(?P<all>[^\s/:@"']*:(?!\d+[/?#])(?P<password>[^\s/"]{1,999}|[^\s@",]{1,999})"""
    r"""|(?P<user>[^\s/:@"'?]+))@"""
)
_HEADER = re.compile(
    r"""(?i)\b(?:authorization["']?[:=] *["'\[]*(?:bearer|basic|token)|bearer(?= \S{16}))"""
    r" +(?P<bare>[\w.~+/=-]+)"
)
_LITERAL = re.compile(rf"""(?P<whole>["'])?--from-literal(?:=|{_GAP})(?P<pair>["'])?{_KEY}=""")
_SETTING_FLAG = re.compile(
    rf"""(?<![\w-])(?:--set(?:-string|-literal|-json)?|--build-arg|--env|-e)(?:=|{_GAP})["']?"""
    r"(?P<list>\S+)"
)
_LISTED = re.compile(rf"""{_KEY}=\\?["']?(?P<bare>(?:\\,|[^\s,"'`\\])+)""")
_FLAG = re.compile(rf"(?<![\w-])--(?P<key>[\w-]{{1,60}}){_GAP}(?!-){_VALUE}")
_SHORT_FLAGS = [
    re.compile(pattern)
    for pattern in (
        rf"\b(?:login|sshpass|mongo\w*)\b[^|;&\n]{{0,200}}?[ \"']-p(?:=|{_GAP})?{_VALUE}",
        rf"\b(?:mysql|mariadb)\w*\b[^|;&\n]{{0,200}}?[ \"']-p(?![\"'],){_VALUE}",
        rf"\bredis-cli\b[^|;&\n]{{0,200}}?[ \"']-a{_GAP}{_VALUE}",
        rf"""[ "'](?:-u|--user|--creds)(?:=|{_GAP})["']?[^\s:"']*:(?!\d+\b|//){_VALUE}""",
        rf"\b(?:echo(?: -n)?|printf(?: '?%s'?)?) {_VALUE} *\|[^|\n]{{0,200}}--password-stdin",
    )
]
# The end of a key that may name a credential. Searching for whole keys is many times slower.
_KEY_END = re.compile(r"pass|pw|secret|token|cred|key|salt|sig|pin|authorization")
_REST_OF_KEY = re.compile(
    r"""[\w-]{0,40}(?P<sign>=(?!=)|\\?["']?: *|["']\]? *[,=] *(?=["'])| += *)"""
)
_START_OF_KEY = re.compile(r"[\w-]{0,60}")
_ASSIGNED = re.compile(_VALUE)
_LONG_VALUE = 200
_END_OF_BARE = re.compile(r"[&;,][\w.-]+=|[;,)}\]\\]+$")
# A variable, a call, a template, a collection, or the name of a secret for `docker build`.
_NOT_A_VALUE = re.compile(r"\$[{(]|\$[A-Za-z_]+$|%s$|[\[{(<|>]|[\w.]+[(\[]|id=|\*+$")


class Credential(NamedTuple):
    start: int
    end: int
    key: str
    value: str


def credentials_in(text: str) -> Iterator[Credential]:
    """Nearly every line has none, so each search is behind a cheaper test."""
    lower = text.lower()
    if "@" in text and "://" in text:
        yield from _in_urls(text)
    if "bearer" in lower or "authorization" in lower:
        yield from (_value_of(match, "token") for match in _HEADER.finditer(text))
    if " -" in text or '"-' in text or "'-" in text or text.startswith("-"):
        yield from filter(_is_value, _in_arguments(text))
    if "=" in text or ":" in text or '",' in text:
        # A few characters grow longer in lower case, which would shift the offsets.
        yield from filter(_is_value, _assigned(text, lower if len(lower) == len(text) else text))


def settings_in(text: str) -> Iterator[Credential]:
    """The secret ones of `a=1,b=2`, as `helm --set` takes them."""
    for match in _LISTED.finditer(text):
        if is_secret_setting(match["key"], match["bare"]):
            yield _value_of(match, match["key"])


def _in_urls(text: str) -> Iterator[Credential]:
    for match in _USERINFO.finditer(text):
        # A user name alone is often a token, unless it is a word such as `git`.
        if match["password"] or not is_ordinary(match["user"]):
            yield Credential(*match.span("all"), "password", match["password"] or match["user"])


def _in_arguments(text: str) -> Iterator[Credential]:
    for match in _LITERAL.finditer(text):
        # A quote may open before the flag, before the key or before the value.
        is_quoted_value = text.startswith(("'", '"'), match.end())
        quote = None if is_quoted_value else match["pair"] or match["whole"]
        pattern = re.compile(rf"(?P<bare>[^{quote}\n]+)") if quote else _ASSIGNED
        if value := pattern.match(text, match.end()):
            found = _value_of(value, match["key"])
            is_config = re.search(r"\b(configmap|cm)\b", text) and "secret" not in text
            if not is_config or is_secret_setting(found.key, found.value):
                yield found
    for match in _SETTING_FLAG.finditer(text):
        offset = match.start("list")
        for found in settings_in(match["list"]):
            yield found._replace(start=found.start + offset, end=found.end + offset)
    for match in _FLAG.finditer(text):
        if names_a_credential(match["key"]):
            yield _value_of(match, match["key"])
    for pattern in _SHORT_FLAGS:
        yield from (_value_of(match, "password") for match in pattern.finditer(text))


def _assigned(text: str, lower: str) -> Iterator[Credential]:
    done = 0
    for hint in _KEY_END.finditer(lower):
        if hint.start() < done or not (rest := _REST_OF_KEY.match(text, hint.end())):
            continue
        start = _START_OF_KEY.match(text[max(hint.start() - 60, 0) : hint.start()][::-1])
        assert start
        key = text[hint.start() - start.end() : rest.start("sign")]
        if not names_a_credential(key) or not (value := _ASSIGNED.match(text, rest.end())):
            continue
        found, sign = _value_of(value, key), rest["sign"]
        if value["bare"] and (end := _END_OF_BARE.search(found.value)):
            found = found._replace(end=found.start + end.start(), value=found.value[: end.start()])
        # `invalid token: expired` is a sentence, and `["secret", "generic"]` a list.
        is_sure = sign == "=" or (not value["bare"] and "," not in sign and "secret" not in key)
        if is_sure or not is_ordinary(found.value):
            yield found
        # A short value may hold another assignment. To search long ones again would be quadratic.
        done = found.end if len(found.value) > _LONG_VALUE else done


def _value_of(match: re.Match[str], key: str) -> Credential:
    groups = match.groupdict()
    name = next(name for name in ("double", "single", "bare") if groups.get(name) is not None)
    return Credential(*match.span(name), key, match[name])


def _is_value(found: Credential) -> bool:
    value = found.value
    return (
        bool(value) and HIDDEN not in value and not (is_switch(value) or _NOT_A_VALUE.match(value))
    )
