import pytest

from devloop.manifests.diff import diff
from devloop.manifests.masking import secrets
from devloop.manifests.objects import Document
from devloop.view.diff_text import diff_lines
from devloop.view.lines import plain
from tests.support.samples import DEPLOYMENT, config_map


def shown(before, after, most=None):
    sides = (
        {m.id: m for text in side for m in Document(text).manifests} for side in (before, after)
    )
    return [plain(line).strip() for line in diff_lines(diff(*sides), most)]


def thing(spec):
    return f"apiVersion: v1\nkind: Thing\nmetadata: {{name: a}}\nspec: {spec}"


def test_one_field():
    after = DEPLOYMENT.replace("replicas: 1", "replicas: 3")
    assert shown([DEPLOYMENT], [after]) == ["~ Deployment web  spec.replicas 1 → 3"]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("[{name: a, v: 1}]", "[{name: b}, {name: a, v: 1}]", 'spec[b] + {"name": "b"}'),
        (
            "[{name: a}, {name: b}]",
            "[{name: b}, {name: a}]",
            'spec (order) ["a", "b"] → ["b", "a"]',
        ),
        ("[x, z]", "[x, w, z]", "spec[1] + w"),
        ("{a: 1}", '{a: "1"}', 'spec.a 1 → "1"'),
        ("{a: 1}", "{a: true}", "spec.a 1 → true"),
        ("{}", "{m: {a.b/c: x}}", 'spec.m["a.b/c"] + x'),
        ("{a: null}", "{}", "spec.a - null"),
        ("{a: x}", '{a: "\\e[2J[bold]"}', 'spec.a x → "\\u001b[2J[bold]"'),
    ],
)
def test_fields(before, after, expected):
    assert shown([thing(before)], [thing(after)]) == [f"~ Thing a  {expected}"]


def test_text_is_compared_by_line():
    assert shown([thing('"a\\nb\\nc"')], [thing('"a\\nB\\nc"')])[1:] == ["spec", "- b", "+ B"]


def test_a_rehashed_config_map_is_one_change():
    def side(name, value):
        return [config_map(name, value), thing(f"{{configMap: {name}}}")]

    assert shown(side("env-46t5g8bk2m", "x"), side("env-9h2f7c4mdt", "z")) == [
        "~ ConfigMap env-9h2f7c4mdt  (was env-46t5g8bk2m, used by Thing a)",
        "data.a x → z",
    ]


def test_secret_values_are_hidden_there_and_wherever_they_are_copied():
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {pin: %s}"
    assert shown([secret % 1], [secret % 2]) == ["~ Secret s  stringData.pin [hidden] → [hidden]"]
    assert shown([secret % 1], [secret.replace("name: s", "name: s, pin: 2") % 1])[0].endswith(
        "+ [hidden]"
    )
    secrets.learn(["copied-secret"])
    assert shown([thing("x")], [thing("db:copied-secret")]) == ["~ Thing a  spec x → db:[hidden]"]


def test_a_long_diff_folds():
    lines = shown([], [config_map(f"c{n}") for n in range(30)], most=5)
    assert lines[4:] == ["+ ConfigMap c4", "… 25 more lines"]
