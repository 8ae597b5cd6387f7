"""namespace, configmap, secret and dotenv. kubectl is the oracle, and is not on devloop's PATH."""

import pytest

from tests.support.binaries import binary, system_program
from tests.support.tilt import comparable

FILES = {
    "conf/a.ini": "x = 1\n",
    "conf/logo.bin": b"\xff\x00",
    "conf/deeper/b": "left out",
    "app.env": '# note\n\n  A="quoted" # kept\nB=x=y\nLANG\n',
}
LOGIN = "--docker-username=me --docker-password=hunter22"
CALLS = {
    'configmap_create("a", "dev", ["conf", "k=app.env"])': (
        "configmap a -n dev --from-file=conf --from-file=k=app.env"
    ),
    'configmap_create("a", from_env_file="app.env")': "configmap a --from-env-file=app.env",
    'k8s_yaml(configmap_from_dict("a", inputs={"n": 1}))': "configmap a --from-literal=n=1",
    'secret_create_generic("a", from_file="conf", secret_type="x/y")': (
        "secret generic a --from-file=conf --type=x/y"
    ),
    'secret_create_generic("a", from_env_file="app.env")': "secret generic a --from-env-file=app.env",
    'k8s_yaml(secret_from_dict("a", "dev", {"k": "v"}))': "secret generic a -n dev --from-literal=k=v",
    'secret_create_docker_registry("a", "me", "hunter22")': f"secret docker-registry a {LOGIN}",
    'secret_create_docker_registry_ecr("a", "1", "r")': (
        "secret docker-registry a --docker-username=AWS --docker-password=token"
        " --docker-server=1.dkr.ecr.r.amazonaws.com"
    ),
    'secret_create_tls("a", "tls.crt", "tls.key")': "secret tls a --cert=tls.crt --key=tls.key",
}
LOAD_ALL = 'for name in ["configmap", "secret"]: globals().update(load_dynamic("ext://" + name))\n'


@pytest.mark.parametrize("call", CALLS)
def test_the_same_object_as_kubectl_create(project, call):
    project.write(FILES)
    project.script("aws", "echo token")
    if "tls" in call:
        request = "req -x509 -newkey ed25519 -nodes -subj /CN=a -keyout tls.key -out tls.crt"
        project.call(system_program("openssl"), *request.split())
    words = ["create", *CALLS[call].split(), "--dry-run=client", "-o=yaml"]
    expected = project.call(binary("kubectl"), *words).objects
    assert comparable(project.render(LOAD_ALL + call).objects) == comparable(expected)


def test_files_are_watched_unless_told_not_to(project):
    calls = 'configmap_create("a", from_file="conf")\nconfigmap_create("b", "", "app.env", False)'
    project.write({**FILES, "Devfile.py": LOAD_ALL + calls})
    loop = project.up("--no-apply")
    loop.until_rendered("x = 1")
    project.write({"conf/new": "a new file"})
    loop.until_rendered("a new file")
    project.write({"app.env": "unseen"})
    assert loop.stays_quiet(0.5)


@pytest.mark.parametrize(
    "call",
    [
        'secret_from_dict("a", inputs={"bad key": "hunter22"})',
        'secret_yaml_generic("a", from_env_file="broken.env")',
        'secret_yaml_registry("a", flags_dict={"docker-password": "hunter22"})',
        'load("ext://dotenv", "dotenv"); dotenv("broken.env")',
    ],
)
def test_a_fault_shows_no_secret(project, call):
    project.write({"broken.env": "A=1\npassword hunter22\n"})
    result = project.render(LOAD_ALL + call)
    assert result.codes in (["extension-input"], ["bad-argument"])
    assert "hunter22" not in result.text


def test_namespace(app):
    binding = "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: a}\n"
    app.write({"binding.yaml": binding + "subjects: [{kind: ServiceAccount}, {kind: User}]"})
    namespace, web, binding = app.render(
        """
        load("ext://namespace", "namespace_create", "namespace_inject")
        namespace_create("dev", labels=["team: red"], annotations={"a": "b"})
        k8s_yaml([namespace_inject(kustomize("app"), "dev"), namespace_inject("binding.yaml", "dev")])
        """
    ).objects
    expected = {"name": "dev", "labels": {"team": "red"}, "annotations": {"a": "b"}}
    assert namespace["metadata"] == expected
    assert web["metadata"]["namespace"] == web["spec"]["template"]["metadata"]["namespace"] == "dev"
    assert [subject.get("namespace") for subject in binding["subjects"]] == ["dev", None]


@pytest.mark.parametrize(
    "text",
    ["A=shop\rB=80\r", "\ufeffA=shop  # checked\r\nB=80", "export A='shop' # a\n\n B = \"80\""],
)
def test_dotenv_files_as_people_write_them(project, text):
    project.write({".env": text.encode()})
    result = project.render(
        'load("ext://dotenv", "dotenv"); dotenv(); print(os.getenv("A"), os.getenv("B"))'
    )
    assert result.err == "shop 80\n"


def test_a_bad_dotenv_line_is_named(project):
    project.write({".env": b"A=1\r\r\rB\r"})
    assert ".env:4" in project.render('load("ext://dotenv", "dotenv"); dotenv()').err


def test_dotenv(project):
    project.write(
        {".env": "# note\nA = a=b\n\nexport B='b c'\nC=\"two\nlines\" # note\nD=\r\nE=#1"}
    )
    result = project.render(
        """
        load("ext://dotenv", "dotenv")
        dotenv()
        dotenv("absent.env")
        print([os.getenv(name) for name in "ABCDE"])
        """
    )
    assert result.err.startswith(str(["a=b", "b c", "two\nlines", "", "#1"]))
    assert result.codes == ["devfile-warning"]
