import base64

import pytest

from devloop.manifests.generated import differences, generated_fields, keep_in_use
from devloop.manifests.objects import Manifest

PEM = "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n"


def secret(text):
    data = {"key": base64.b64encode(text.encode()).decode()}
    return Manifest({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": data})


def kept(first, second, in_use):
    fields = generated_fields([first], differences([first], [second]))
    objects, outdated = keep_in_use({first.id: first}, fields, {first.id: in_use.body})
    return objects[first.id].body, bool(outdated)


@pytest.mark.parametrize(
    ("first", "second", "live", "expected", "is_outdated"),
    [
        ("aaaa", "bbbb", "set by\nhand!", "set by\nhand!", False),
        ("aaaa", "bbbb", "", "aaaa", False),
        ("a#a!", "b$bb", "cc-c", "cc-c", False),
        ("u:aaaa@one", "u:bbbb@one", "u:p@ss@one", "u:p@ss@one", False),
        ("u:aaaa@two", "u:bbbb@two", "u:cccc@one", "u:cccc@two", False),
        ("u:aaaa@two", "u:bbbb@two", "u:p@ss@one", "u:p@ss@one", True),
        ("x=2\nkey=aaaa\n", "x=2\nkey=bbbb\n", "key=cccc\nx=1\n", "x=2\nkey=cccc\n", False),
        ("x=1\nkey=a#a\n", "x=1\nkey=bbb\n", "x=1\nkey=c!c\n", "x=1\nkey=c!c\n", False),
        (PEM.format("aa"), PEM.format("b/b\nb="), PEM.format("c\nc"), PEM.format("c\nc"), False),
    ],
)
def test_the_generated_part_of_a_value_stays(first, second, live, expected, is_outdated):
    body, outdated = kept(secret(first), secret(second), secret(live))
    assert (body["data"], outdated) == (secret(expected).body["data"], is_outdated)


def test_a_variable_is_found_by_its_name():
    def pod(**env):
        variables = [{"name": name, "value": value} for name, value in env.items()]
        spec = {"containers": [{"name": "c", "env": variables}]}
        return Manifest(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}
        )

    body, _ = kept(pod(NEW="1", KEY="aa"), pod(NEW="1", KEY="bb"), pod(KEY="cc", OLD="1"))
    assert body == pod(NEW="1", KEY="cc").body
