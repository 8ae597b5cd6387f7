"""Reading and writing YAML, with the real kubectl as the oracle."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devloop.diagnostics import Problem
from devloop.manifests.reader import parse
from devloop.manifests.writer import dump
from devloop.manifests.yaml_file import YamlFile
from tests.support.binaries import binary
from tests.support.samples import config_map

HEAD = "apiVersion: example.test/v1\nkind: Thing\nmetadata: {name: a}\n"
SCALARS = """y N yes No on OFF true tRue ~ null Null 0755 0o17 089 0x1F -0x1f 0b11 -0b11 1_000 +1 -0 1e3
1.0 1.10 1.5e-3 .5 ._5 .5_0 1. 1e21 1e20 1e18 41e2907 9007199254740993 9223372036854775807
9223372036854775808 12345678901234567890 -9223372036854775809 123456789012345678901234567890 1:30
2024-01-02 2024-01-02T03:04:05Z = 1.2.3 0x _1 1__0 + . 0.0 -.5 1E3 0O7 00 1e+3 "on" '0755'"""
TAGGED = [
    "!!str 1",
    "!!float 1",
    "!!int '7'",
    "!!binary aGk=",
    "!Ref x",
    "|+\n    a\n\n",
    ">\n    a\n    b",
]
STRUCTURES = """
base: &base {p: 1, q: 2}
after: {<<: *base, q: 3}
before: {q: 3, <<: *base}
several: {<<: [{p: 9}, *base]}
tagged: {!!merge <<: *base}
quoted: {"<<": 1}
keys: {on: a, 1: b, 1.5: c, 0x10: d}
twice: {a: 1, a: 2}
colons: {image: web:1, args: [http://a:80/b, 1:30, on, "x"]}
"""


def kubectl_reads(project, text):
    argv = [
        binary("kubectl"),
        "patch",
        "--local",
        "-f",
        "-",
        "--type=merge",
        "-p",
        "{}",
        "-o",
        "json",
    ]
    result = project.call(*argv, stdin=text)
    assert result.code == 0, result.err
    return json.loads(result.out, parse_int=lambda s: int(s) if abs(int(s)) < 2**63 else float(s))


def test_reads_as_kubectl_does(project):
    items = "".join(f"  - {scalar}\n" for scalar in SCALARS.split() + TAGGED)
    text = f"{HEAD}{STRUCTURES}scalars:\n{items}"
    (ours,) = parse(text)
    assert ours == kubectl_reads(project, text)


def test_kubectl_reads_what_is_written(project):
    words = [
        *SCALARS.split(),
        "",
        " a",
        "a: b",
        "a #b",
        "é\u2028",
        "\x1b[0m",
        "a\n",
        " a\n b",
        "<<",
    ]
    (value,) = parse(HEAD)
    value |= {"strings": words, "keys": dict.fromkeys(words, 1), "rest": [1e21, 0.1, None, {}, []]}
    assert kubectl_reads(project, dump(value)) == value


scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text()
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


@given(values)
@settings(derandomize=True, max_examples=100, deadline=None, database=None)
def test_round_trip(value):
    assert parse(dump({"a": value})) == [{"a": value}]


def names(text):
    data = text if isinstance(text, bytes) else text.encode()
    return [manifest.id.name for manifest in YamlFile(Path("a.yaml"), data).manifests]


def test_lists_are_opened_and_empty_documents_skipped():
    item = "{metadata: {name: b}}"
    text = f"---\n---\n# c\n--- # note\n{config_map('a')}...\n---\n"
    assert names(f"{text}apiVersion: v1\nkind: PodList\nitems: [{item}]\n") == ["a", "b"]


def test_json_with_tabs_and_surrogates():
    assert names(
        '{\n\t"apiVersion": "v1", "kind": "A",\n\t"metadata": {"name": "\\ud83d\\ude00"}}'
    ) == ["😀"]


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 100_000,
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(500)),
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
    ],
    ids=["nesting", "nesting through aliases", "alias bomb"],
)
def test_absurd_input_is_refused(text):
    with pytest.raises(Problem) as raised:
        names(text)
    assert raised.value.diagnostic.code == "yaml-limit"


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("tool", ["kustomize", "kubectl-1.22.4"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_saved_another_way_gives_the_same_objects(project, form, tool):
    project.use(tool)
    files = {
        "Devfile.py": 'k8s_yaml(kustomize("app"))\nk8s_yaml("plain.yaml")\n',
        "app/kustomization.yaml": "namePrefix: x-\nresources:\n- two.yaml\n",
        "app/two.yaml": config_map("a", "é") + "---\n" + config_map("b"),
        "plain.yaml": config_map("c") + "---\n" + config_map("d"),
    }
    project.write(files)
    clean = project.render().objects
    project.write({name: SAVED_AS[form](text) for name, text in files.items()})
    assert project.render().objects == clean


def test_a_utf16_copy_is_announced(app, golden):
    app.write({"app/web.yaml": (config_map("a") + "---\n" + config_map("b")).encode("utf-16")})
    golden("file-normalised", app.render().err)
