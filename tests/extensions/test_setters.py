import os
from pathlib import Path

import pytest
from devloop.extensions.setters import setters

from devloop.diagnostics import Problem
from tests.support.project import DEVLOOP
from tests.support.samples import DEPLOYMENT

MARKED = DEPLOYMENT.replace("replicas: 1", "replicas: 1 # kpt-set: ${replicas}").replace(
    "web:1", "web:1  # kpt-set: ${image}:${tag}"
)
LOAD = 'load("ext://setters", "setters")\n'
X = " # kpt-set: ${x}"


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        (f"a: 1{X}", 3, f"a: 3{X}"),
        (f"a: 1{X}", "3", f"a: 3{X}"),
        (f"a: 1.2{X}", "1.10", f'a: "1.10"{X}'),
        (f"a: b{X}", "on", f'a: "on"{X}'),
        (f"a: b{X}", "3", f'a: "3"{X}'),
        (f"a: http{X}", 80, f"a: 80{X}"),
        (f'a: "1"{X}', 3, f'a: "3"{X}'),
        (f"a: 'b'{X}", "it's", f"a: 'it''s'{X}"),
        (f"a: false{X}", True, f"a: true{X}"),
        (f"a: b{X}", "c: d # e\n", f'a: "c: d # e\\n"{X}'),
        (f"a:{X}\nb: 1", "c", f"a: c{X}\nb: 1"),
        (f"a: b{X}\n---\nc: d{X}", "e", f"a: e{X}\n---\nc: e{X}"),
        (f"é☃😀: 1\r\na: &n b{X}\r\n", "c", f"é☃😀: 1\r\na: &n c{X}\r\n"),
        (f"a: |{X}\n  b\n\nc: d", "e", f'a: "e"{X}\n\nc: d'),
        (f"a: |\n  b: c{X}\n", "d", f"a: |\n  b: c{X}\n"),
        (f"patch: |-\n  b: c{X}\n", "d", f"patch: |-\n  b: d{X}\n"),
        (f"- a{X}\n- b", "c", f"- c{X}\n- b"),
        (f"a: [\n  b,{X}\n  c]", "d,e", f'a: [\n  "d,e",{X}\n  c]'),
        (f"a: [b]{X}", ["c", "on", 1], f'a: [c, "on", 1]{X}'),
        (f"a:{X}\n  - b\n  - c\nd: e", "[f, g, h]", f"a:{X}\n  - f\n  - g\n  - h\nd: e"),
        (f"a:{X}\n- b\nd: e", ["f", "g"], f"a:{X}\n- f\n- g\nd: e"),
        (f"a:{X}\n- b\nd: e", [], f"a:{X}\n  []\nd: e"),
        ("a: h:5000/b:1 # kpt-set: ${y}:${x}", 2, "a: h:5000/b:2 # kpt-set: ${y}:${x}"),
        (
            "a: c-d # kpt-set: ${y}\nb: b-c-d # kpt-set: ${x}-${y}",
            "e",
            "a: c-d # kpt-set: ${y}\nb: e-c-d # kpt-set: ${x}-${y}",
        ),
        ("a: b # other: ${x}", "c", "a: b # other: ${x}"),
    ],
)
def test_filling(before, value, after):
    assert setters({"x": value})(Path("a.yaml"), before) == after


@pytest.mark.parametrize(("text", "value"), [(f"a: b{X}", ["c"]), (f"a: [b]{X}", "c")])
def test_lists_and_single_values_do_not_mix(text, value):
    with pytest.raises(Problem, match="list"):
        setters({"x": value})(Path("a.yaml"), text)


@pytest.mark.parametrize(
    "call",
    [
        'kustomize("app", preprocess=[setters({"tag": "1.10", "replicas": 3})])',
        'setters("setters.yaml").apply(["app/web.yaml"])',
    ],
)
def test_in_a_devfile(app, call):
    values = "kind: ConfigMap\ndata:\n  tag: 1.10\n  replicas: '3'\n"
    app.write({"app/web.yaml": MARKED, "setters.yaml": values})
    [web] = app.render(f"{LOAD}k8s_yaml({call})").objects
    assert web["spec"]["replicas"] == 3
    assert web["spec"]["template"]["spec"]["containers"][0]["image"] == "web:1.10"
    assert (app / "app/web.yaml").read_text() == MARKED


@pytest.mark.parametrize(("name", "setter"), [("", "replica"), (".shape", "tag")])
def test_mistakes(app, golden, name, setter):
    app.write({"app/web.yaml": MARKED.replace("web:1", "web")})
    result = app.render(f'{LOAD}kustomize("app", preprocess=[setters({{"{setter}": 2}})])')
    assert result.codes == ["extension-input"]
    golden(f"extension-input{name}", result.err)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_set_changes_no_other_byte(project, encoding):
    text = "# é\n" + MARKED.replace("kpt-set", "set").rstrip()
    project.write({"k/a.yaml": text.replace("\n", "\r\n").encode(encoding), "k/chart.yaml": "{{"})
    (project / "k/a.yaml").chmod(0o664)
    (project / "k/link.yaml").symlink_to("a.yaml")
    result = project.run("setters", "set", "k", "tag=2", "replicas=10", "--marker", "set")
    assert result.text == "changed 1 file\n  k/a.yaml\n"
    text = text.replace("web:1", "web:2").replace("replicas: 1", "replicas: 10")
    assert (project / "k/link.yaml").read_bytes() == text.replace("\n", "\r\n").encode(encoding)
    assert (project / "k/a.yaml").stat().st_mode & 0o777 == 0o664
    assert (project / "k/link.yaml").is_symlink()


@pytest.mark.parametrize(("pair", "code"), [("tga=3", 1), ("replicas", 2)])
def test_set_is_all_or_nothing(project, pair, code):
    project.write({"a.yaml": MARKED})
    assert project.run("setters", "set", ".", "tag=2", pair).code == code
    assert (project / "a.yaml").read_text() == MARKED


def test_set_keeps_the_owner_and_hard_links(project):
    project.write({"k/a.yaml": MARKED})
    os.link(project / "k/a.yaml", project / "hard")
    owner = 1234 if os.getuid() == 0 else os.getuid()
    os.chown(project / "k/a.yaml", owner, -1)
    assert project.run("setters", "set", "k", "image=w").code == 0
    assert (project / "hard").read_text() == MARKED.replace("web:1", "w:1")
    assert (project / "k/a.yaml").stat().st_uid == owner


def test_set_leaves_read_only_files_and_those_outside_alone(project, golden):
    project.write(dict.fromkeys(["k/a.yaml", "k/fixed.yaml", "k2/b.yaml", "k2/c.yaml"], MARKED))
    (project / "k/fixed.yaml").chmod(0o444)
    (project / "k/b.yaml").symlink_to("../k2/b.yaml")
    (project / "k/folder").symlink_to("../k2")
    result = project.run("setters", "set", "k", "tag=2")
    assert (result.code, result.out) == (0, "changed 1 file\n  k/a.yaml\n")
    golden("file-left-alone", result.err)
    assert "k/fixed.yaml was not changed: it is read-only" in result.err
    for name in ("k/fixed.yaml", "k2/b.yaml", "k2/c.yaml"):
        assert (project / name).read_text() == MARKED


def test_set_restores_every_file_when_one_has_no_room(project):
    files = {"a.yaml": "a: b # kpt-set: ${x}\n", "b.yaml": "a: b # kpt-set: ${y}\n"}
    project.write(files)
    limited = ("sh", "-c", 'ulimit -f 1; exec "$@"', "sh", *DEVLOOP)
    result = project.call(*limited, "setters", "set", ".", "x=c", "y=" + "c" * 4000)
    assert (result.code, result.codes) == (1, ["output-refused"])
    assert {name: (project / name).read_text() for name in files} == files


def test_list_hides_secrets(project):
    secret = f"kind: Secret\nstringData:\n  a: hunter22{X}\n"
    project.write({"a.yaml": MARKED, "b.yaml": secret, "c.yaml": "a: [b, c] # kpt-set: ${args}"})
    assert project.run("setters", "list", ".").out.splitlines() == [
        "NAME      VALUE     WHERE",
        "args      [b, c]    c.yaml:1",
        "image     web       a.yaml:15",
        "replicas  1         a.yaml:6",
        "tag       1         a.yaml:15",
        "x         [hidden]  b.yaml:3",
    ]
