"""The little that must be known of a certificate, which stands in its bytes as it is."""

import base64
import contextlib
import re

_CERTIFICATE = re.compile(r"(?s)-----BEGIN CERTIFICATE-----(.*?)-----END")
_NAME = re.compile(rb"[A-Za-z*][A-Za-z0-9.*_-]{3,}")
# The Subject Key Identifier. A certificate repeats that of its authority.
_KEY_ID = re.compile(rb"(?s)\x06\x03\x55\x1d\x0e\x04\x16\x04\x14(.{20})")


def has_certificate(text: str) -> bool:
    return bool(_CERTIFICATE.search(text))


def has_signed(authority: str, signed: str) -> bool:
    return any(key_id in _der(signed) for key_id in _KEY_ID.findall(_der(authority)))


def lacks_names(text: str, first: str, second: str) -> bool:
    """Whether it lacks a name that two renders gave their certificates. The rest is random."""
    names = set(_NAME.findall(_der(first))) & set(_NAME.findall(_der(second)))
    # The byte after a name may look like part of it.
    return any(name[:-1] not in _der(text) for name in names)


def _der(text: str) -> bytes:
    with contextlib.suppress(ValueError):
        return b"".join(map(base64.b64decode, _CERTIFICATE.findall(text)))
    return b""
