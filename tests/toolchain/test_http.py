import base64

import pytest

from devloop.process import Scope
from devloop.toolchain.http import FetchFailed, fetch


def test_a_password_in_the_url_is_sent_but_not_after_a_redirect(site):
    logins = []

    def redirect(handler):
        logins.append(handler.headers["Authorization"])
        handler.send_response(302)
        handler.send_header("Location", "/b")
        handler.end_headers()

    def answer(handler):
        logins.append(handler.headers["Authorization"])
        handler.begin(0)

    site.files.update({"/a": redirect, "/b": answer})
    fetch(site.url.replace("://", "://me:p%40ss@") + "/a", Scope())
    assert logins == ["Basic " + base64.b64encode(b"me:p@ss").decode(), None]


def test_a_failure_shows_no_password(site):
    with pytest.raises(FetchFailed) as failure:
        fetch(site.url.replace("://", "://me:p@ss@") + "/absent", Scope())
    assert str(failure.value) == f"{site.url}/absent: HTTP Error 404: Not Found"
