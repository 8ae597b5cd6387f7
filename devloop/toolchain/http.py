"""Fetching a URL in a way that can be cancelled and shown."""

import base64
import http.client
import re
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable

from devloop.process import Scope

_USERINFO = re.compile(r"(?<=://)[^/\s]+@")
_TIMEOUT = 20
_MOST_BYTES = 512 * 2**20


class FetchFailed(Exception):
    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        # None unless the server refused the request.
        self.status = status


def without_credentials(text: str) -> str:
    return _USERINFO.sub("", text)


def _request(url: str) -> urllib.request.Request:
    """urllib would take `user:password@` for part of the host, and quote it in its error."""
    request = urllib.request.Request(without_credentials(url))
    if userinfo := _USERINFO.search(url):
        user, _, password = userinfo[0].removesuffix("@").partition(":")
        login = base64.b64encode(urllib.parse.unquote_to_bytes(f"{user}:{password}")).decode()
        # A redirect may lead to another host, which must not get the password.
        request.add_unredirected_header("Authorization", f"Basic {login}")
    return request


def fetch(
    url: str, scope: Scope, progress: Callable[[int, int | None], None] | None = None
) -> bytes:
    data = bytearray()
    try:
        with urllib.request.urlopen(_request(url), timeout=_TIMEOUT) as response:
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
        status = error.code if isinstance(error, urllib.error.HTTPError) else None
        reason = error if status else getattr(error, "reason", error)
        raise FetchFailed(without_credentials(f"{url}: {reason}"), status) from None
    return bytes(data)
