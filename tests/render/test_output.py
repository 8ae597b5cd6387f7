import pytest

from devloop.manifests.objects import Document, identify
from devloop.manifests.reader import parse


@pytest.mark.parametrize(
    "metadata",
    [
        "  name: web\n",
        "  annotations:\n    text: |\n      name: decoy\n\n      more\n  name: a:b\n  namespace: x\n",
        "  name: folded\n    over lines\n",
        '  name: "123"\n  namespace: "true"\n',
        "  name: web\n  namespace: null\n",
    ],
)
def test_an_identity_read_without_parsing_is_the_parsed_one(metadata):
    text = (
        f"apiVersion: a.io/v1\ndata:\n  kind: Decoy\nkind: Thing\nmetadata:\n{metadata}spec: {{}}\n"
    )
    (manifest,), (body,) = Document(text).rendered, parse(text)
    assert (manifest.id, manifest.metadata) == (identify(body), body["metadata"])
    assert manifest.body == body
