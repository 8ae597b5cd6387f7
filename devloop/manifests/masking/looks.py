"""What a key's name and a value's shape say about whether the value is a secret."""

import functools
import re

HIDDEN = "[hidden]"

_KEY_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r"passw(or)?d|passphrase")
# Matched at the end of a key's words: `AUTH_TOKEN` holds a credential and `TOKEN_URL` does not.
_CREDENTIAL = re.compile(
    r"(passw(or)?ds?|passphrase|\bpass|\bpw|. pwd|secrets?|token|credentials?|\bcreds|\bsalt|\bpin"
    r"|authorization|\bsig|signature"
    r"|(api|access|secret|private|signing|encryption|master|license|app|auth|client|account) ?keys?)"
    r"( (value|data|hash|base|b))*$"
)
_NAMES_ANOTHER_THING = re.compile(r"\b(existing|pull secrets?|proxy pass)\b")
_ABOUT_A_PASSWORD = re.compile(
    r"\b(name|files?|path|ref|key|url|enabled|required|length|policy|type|stdin|method|encryption)$"
)
_PUBLIC = re.compile(
    r"\b(image|tag|version|digest|sha|commit|revision|branch|repository|registry|name|namespace"
    r"|host|hostname|region|zone|class|context|cluster|platform|arch|path|dir|file)s?$"
)
_SWITCH = re.compile(r"true|false|yes|no|on|off|null|none|nil|enabled|disabled|hidden", re.I)
_ORDINARY_PART = re.compile(
    r"[A-Z]{1,16}|[A-Z]?[a-z]{1,16}([A-Z][a-z]{2,12}){0,4}|\d{1,10}"  # words and numbers
    r"|[A-Za-z]{0,3}\d{1,5}([A-Za-z]{1,2}\d?)?|v\d+(alpha|beta)\d+"  # 500Mi, k8s, amd64, v1beta1
)
_IMAGE = re.compile(
    r"[a-z0-9._-]+(:\d+)?(/[a-z0-9._-]+)+(:[\w.-]+)?(@sha256:\w+)?|[a-z][a-z-]*:v?\d+\.[\w.-]+"
)
_PART = re.compile(r"[A-Za-z0-9]+")
_SYMBOL_INSIDE = re.compile(r"[A-Za-z0-9][!#$%^*]+[A-Za-z0-9]")


@functools.lru_cache(4096)
def names_a_credential(key: str) -> bool:
    words = _words(key)
    if _NAMES_ANOTHER_THING.search(words):
        return False
    is_password = _PASSWORD.search(words) and not _ABOUT_A_PASSWORD.search(words)
    return bool(is_password or _CREDENTIAL.search(words))


def is_switch(value: str) -> bool:
    return bool(_SWITCH.fullmatch(value))


def is_ordinary(value: str) -> bool:
    """Made of words, numbers and units, as names, paths, hosts and versions are; or an image."""
    if _IMAGE.fullmatch(value):
        return True
    parts = _PART.findall(value)
    return all(map(_ORDINARY_PART.fullmatch, parts)) and not _SYMBOL_INSIDE.search(value)


def is_secret_setting(key: str, value: str) -> bool:
    """For sources that mix secrets with plain settings, such as .env files and helm values."""
    if names_a_credential(key):
        return not is_switch(value)
    return not is_ordinary(value) and not _PUBLIC.search(_words(key))


def unquoted(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return value[1:-1] if is_quoted else value


def _words(key: str) -> str:
    """Of the last step of a path such as `db.rootPassword`."""
    return " ".join(_KEY_WORD.findall(key.rpartition(".")[2])).lower()
