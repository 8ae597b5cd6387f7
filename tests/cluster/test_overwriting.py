"""Values that only the cluster has, and objects that several projects render."""

import base64
import shutil

import bcrypt
import pytest

from tests.support.project import eventually
from tests.support.samples import DEPLOYMENT, NO_WAIT, config_map, secret


def test_another_tools_secret_value_needs_consent(ns, project, put, golden):
    made = {"metadata": {"name": "s"}, "stringData": {"password": "made-by-helm", "user": "shop"}}
    ns.change("POST", "secrets?fieldManager=helm", made)
    put(secret(password="changeme", user="shop", host="db"))
    result = project.run("ci")
    golden("value-kept", result.out.replace(ns.name, "test"))
    assert ns.secret("s") == {"password": "made-by-helm", "user": "shop", "host": "db"}
    assert project.run("diff").code == 0
    # Applying an equal value has not made it ours.
    put(secret(password="changeme", user=""))
    assert project.run("diff").codes == project.run("ci").codes == ["value-kept"]
    assert ns.secret("s") == {"password": "made-by-helm", "user": "shop"}
    assert project.run("ci", "--delete-data").code == 0
    assert ns.secret("s")["password"] == "changeme"


def test_a_placeholder_that_an_operator_filled_in(ns, project, put, terminal):
    put(secret(password="placeholder"))
    screen = terminal("up")
    screen.wait_for("1/1 ready")
    ns.change(
        "PATCH", "secrets/s?fieldManager=operator", {"stringData": {"password": "the-real-one"}}
    )
    put(secret(password="placeholder", more="1"))
    screen.wait_for("value-kept")
    assert ns.secret("s") == {"password": "the-real-one", "more": "1"}
    screen.press("D")
    screen.wait_for("password, written by operator")
    screen.press("y")
    eventually(lambda: ns.secret("s")["password"] == "placeholder")


CHART = {
    "charts/c/Chart.yaml": "apiVersion: v2\nname: c\nversion: 1.0.0\n",
    "charts/c/values.yaml": "host: one\n",
    "charts/c/templates/all.yaml": """
        {{- $password := .Values.password | default (randAlphaNum 16) }}
        {{- $ca := genCA "ca" 1 }}
        apiVersion: v1
        kind: Secret
        metadata: {name: s}
        data:
          password: {{ $password | b64enc }}
          ca.crt: {{ $ca.Cert | b64enc }}
        stringData:
          url: postgres://shop:{{ $password }}@{{ .Values.host }}/shop
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: trust}
        data:
          a: {{ $ca.Cert | quote }}
    """,
    "web.yaml": DEPLOYMENT + "          envFrom: [{secretRef: {name: s}}]\n",
    "kustomization.yaml": "helmCharts: [{name: c}]\n",
}
RENDERS = [
    'helm("charts/c")',
    'kustomize(".", flags=["--enable-helm"])',
    'encode_yaml_stream(decode_yaml_stream(local("helm template charts/c", quiet=True)))',
    'local("helm template charts/c | grep -v ^#", quiet=True)',
    '[local("helm template charts/c > out.yaml"), "out.yaml"][1]',
]


@pytest.fixture
def chart(ns, project):
    def write(render=RENDERS[0]):
        project.use("kustomize", "kubectl", "helm")
        project.write(CHART | {"Devfile.py": f'k8s_yaml([{render}, "web.yaml"])\n' + NO_WAIT})

    return write


@pytest.mark.parametrize("render", RENDERS)
def test_generated_values_keep_their_live_values(ns, project, chart, render):
    chart(render)
    assert project.run("ci").code == 0
    first, writes = ns.secret("s"), ns.writes()
    assert project.run("ci").codes == []
    assert project.run("diff").code == 0
    assert ns.writes() == writes
    project.edit("charts/c/values.yaml", "one", "two")
    assert project.run("ci").codes == []
    assert ns.secret("s") == first | {"url": f"postgres://shop:{first['password']}@two/shop"}
    assert ns.value("trust") == first["ca.crt"]
    assert "holds a value that its chart generated" in project.run("down").out
    assert ns.secret("s")["password"] == first["password"]


def test_the_loop_shows_and_applies_only_real_changes(ns, project, chart):
    chart()
    loop = project.up()
    first = eventually(lambda: ns.secret("s"))
    project.edit("charts/c/values.yaml", "one", "two")
    (change,) = loop.next("rendered", first=False)["changes"]
    assert [field["path"] for field in change["fields"]] == ["stringData.url"]
    eventually(lambda: f"{first['password']}@two" in ns.secret("s")["url"])
    project.edit("charts/c/values.yaml", "host", "password: my-own-choice\nhost")
    eventually(lambda: ns.secret("s")["password"] == "my-own-choice")
    assert ns.secret("s")["ca.crt"] == first["ca.crt"]


SIGNED = """
    {{- $ca := genCA "ca" 1 }}
    {{- $cert := genSignedCert .Values.host nil (list .Values.host) 1 $ca }}
    {{- $password := randAlphaNum 16 }}
    apiVersion: v1
    kind: Secret
    metadata: {name: s}
    stringData:
      tls.crt: {{ $cert.Cert | quote }}
      tls.key: {{ $cert.Key | quote }}
      password: {{ $password }}
      generated-hash: {{ bcrypt $password }}
      given-hash: {{ bcrypt .Values.host }}
    {{- if .Values.more }}
      basic: {{ printf "shop:%s" $password | b64enc }}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: trust}
    data:
      a: {{ $ca.Cert | quote }}
    {{- end }}
"""


def test_what_is_derived_from_the_values_follows_them(ns, project, chart):
    chart()
    project.write({"charts/c/templates/all.yaml": SIGNED, "charts/c/values.yaml": "host: one.test"})
    project.run("ci")
    first = ns.secret("s")
    project.write({"charts/c/values.yaml": "host: two.test"})
    assert "made for other names" in project.run("ci").out
    assert bcrypt.checkpw(b"two.test", ns.secret("s")["given-hash"].encode())
    assert ns.secret("s") | {"given-hash": ""} == first | {"given-hash": ""}
    assert project.run("ci", "--delete-data").codes == []
    renewed = {key for key, value in ns.secret("s").items() if value != first[key]}
    assert renewed == {"tls.crt", "tls.key", "given-hash"}


def test_new_objects_match_the_values_that_are_kept(ns, project, chart, terminal):
    chart()
    project.write({"charts/c/templates/all.yaml": SIGNED, "charts/c/values.yaml": "host: one.test"})
    screen = terminal("up")
    password = eventually(lambda: ns.secret("s"))["password"]
    project.write({"charts/c/values.yaml": "host: one.test\nmore: true"})
    screen.wait_for("certificates that do not match it")
    screen.press("D")
    screen.wait_for("cannot be undone")
    screen.press("1")

    def is_signed():
        project.write({"ca": ns.value("trust") or "", "crt": ns.secret("s")["tls.crt"]})
        return project.call("openssl", "verify", "-CAfile", "ca", "crt").code == 0

    eventually(is_signed)
    assert base64.b64decode(ns.secret("s")["basic"]).decode() == f"shop:{password}"


def test_a_generated_key_outlasts_its_absence_from_the_chart(ns, project, chart):
    chart()
    project.run("ci")
    first, line = ns.secret("s"), "  ca.crt: {{ $ca.Cert | b64enc }}\n"
    project.edit("charts/c/templates/all.yaml", line, "  # gone\n")
    assert project.run("ci").codes == ["value-kept"]
    project.edit("charts/c/templates/all.yaml", "  # gone\n", line)
    assert project.run("ci").codes == []
    assert ns.secret("s") == first


def test_a_secret_made_anew_takes_its_copies_along(ns, project, chart):
    chart()
    project.run("ci")
    ns.change("DELETE", "secrets/s")
    project.run("ci")
    assert ns.value("trust") == ns.secret("s")["ca.crt"]


@pytest.fixture
def other(project):
    """Runs a command in a second checkout."""
    folder = shutil.copytree(project.root, project.base / "other")

    def run(text, *arguments):
        (folder / "all.yaml").write_text(text)
        return project.run(*arguments, cwd=folder)

    return run


def test_two_projects_keep_their_own_fields(ns, project, put, other):
    put(secret(a="from-a"))
    project.run("ci")
    assert other(secret(b="from-b", gone="soon"), "ci").codes == []
    writes = ns.writes()
    assert project.run("ci").codes == other(secret(b="from-b", gone="soon"), "ci").codes == []
    assert ns.writes() == writes
    other(secret(b="from-b"), "ci")
    assert ns.secret("s") == {"a": "from-a", "b": "from-b"}
    assert "another devloop project" in other(secret(a="mine", b="from-b"), "ci").out
    assert ns.secret("s")["a"] == "from-a"
    project.run("down")
    other(secret(b="again"), "ci")
    assert ns.secret("s") == {"b": "again"}
    other(secret(b="again"), "down")
    assert ns.names("secrets") == set()


def test_taking_another_projects_field_is_said(ns, project, put, other):
    put(config_map("a"))
    project.run("ci")
    assert "set by another devloop project" in other(config_map("a", "2"), "ci").out


def test_one_name_in_two_namespaces_is_two_projects(ns, project, put, other):
    second, name = ns.sibling(), ("--project", ns.name)
    shared = config_map("shared", extra=f"  namespace: {ns.name}\n")
    put(config_map("a", extra=f"  namespace: {ns.name}\n"), shared)
    project.run("ci", *name)
    theirs = config_map("a", extra=f"  namespace: {second.name}\n") + "---\n" + shared
    other(theirs, "ci", *name, "-n", second.name)
    assert (ns.names(), second.names()) == ({"a", "shared"}, {"a"})
    other(theirs, "down", *name, "-n", second.name)
    assert (ns.names(), second.names()) == ({"a", "shared"}, set())
