"""Fetching a URL in a way that can be cancelled and shown."""

import http.client
import re
import urllib.error
import urllib.request
from collections.abc import Callable

from devloop.process import Scope

_TIMEOUT = 20
_MOST_BYTES = 512 * 2**20


class FetchFailed(Exception):
    pass


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)


def fetch(
    url: str, scope: Scope, progress: Callable[[int, int | None], None] | None = None
) -> bytes:
    data = bytearray()
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT) as response:
            total = getattr(response, "length", None)
            while chunk := response.read1(2**18):
                scope.check()
                data += chunk
                if len(data) > _MOST_BYTES:
                    raise ValueError(f"larger than {_MOST_BYTES >> 20} MiB")
                if progress:
                    progress(len(data), total)
            if total and len(data) < total:
                raise ValueError(f"the connection closed after {len(data)} of {total} bytes")
    except (OSError, ValueError, http.client.HTTPException) as error:
        plain = isinstance(error, urllib.error.HTTPError)
        reason = error if plain else getattr(error, "reason", error)
        raise FetchFailed(without_credentials(f"{url}: {reason}")) from None
    return bytes(data)
