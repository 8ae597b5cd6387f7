import pytest

from devloop.manifests.objects import split
from devloop.render.slices.self_contained import WholeNeeded, changed_fields
from tests.support.samples import DEPLOYMENT, config_map

TEXT = f"""{DEPLOYMENT}\
          args: [--a, $(KEPT)]
          env: [{{name: A, value: x}}, {{name: B, valueFrom: {{secretKeyRef: {{name: s}}}}}}]
          resources: {{limits: {{cpu: 1}}}}
---
{config_map("plain")}"""


def changes(old, new):
    assert old in TEXT
    return {keys[-1] for keys in changed_fields(split(TEXT), split(TEXT.replace(old, new, 1)))}


@pytest.mark.parametrize(
    ("old", "new", "fields"),
    [
        ("web:1", "web:2", {"image"}),
        ("replicas: 1", "replicas: 0", {"replicas"}),
        ("--a", "--b, '80'", {"args"}),
        ("value: x", "value: 'true'", {"value"}),
        ("env: [", "env: [{name: C, value: z}, ", {"name", "value"}),
        ("cpu: 1", "cpu: 1, memory: 1Gi", {"memory"}),
        ('a: "1"', "b: two", {"a", "b"}),
        ("kind: Deployment", "kind: 'Deployment'  # why", set()),
    ],
)
def test_allowed(old, new, fields):
    assert changes(old, new) == fields


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("name: web", "name: other"),
        ("{app: web}", "{app: other}"),
        ("replicas: 1", "replicas: true"),
        ("replicas: 1", "replicas: 1\n  replicas: 1"),
        ("--a", "80"),
        ("--a", "0o17"),
        ("--a", "&anchor --a"),
        ("--a", "$(NEW)"),
        (", $(KEPT)", ""),
        ("value: x", "value: 1"),
        ("value: x", "value: ["),
        ("{name: A, value: x}, ", ""),
        ("env: [", "env: [{name: A, value: z}, "),
        ("{name: s}", "{name: t}"),
        ("limits: {cpu: 1}", "claims: [{name: c}]"),
        ('a: "1"', "a: 1"),
        ("---\n", "---\n" + config_map("added") + "---\n"),
    ],
)
def test_refused(old, new):
    with pytest.raises(WholeNeeded):
        changes(old, new)
