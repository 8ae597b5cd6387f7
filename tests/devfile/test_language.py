import sys

import pytest

import devloop
from devloop.devfile.builtins.arguments import Selection
from devloop.devfile.load import Load
from devloop.devfile.session import Session
from devloop.manifests import objects, writer
from devloop.model.settings import Settings
from tests.support.samples import config_map

SETTINGS = """
config.define_string("env", usage="where to run")
config.define_bool("debug")
config.define_string_list("only", args=True)
config.define_object("extra")
print(sorted(config.parse().items()))
"""
MISTAKES = {
    "bad-data": 'read_json("bad.json")',
    "bad-data.stream": 'decode_yaml("a: 1\\n---\\nb: 2")',
    "bad-setting": SETTINGS,
    "bad-argument.encode": 'encode_yaml({"a": blob("b")})',
    "bad-argument.regex": 'filter_yaml("app/web.yaml", name="*")',
    "bad-argument.constraint": 'version_settings(constraint="new")',
    "devfile-error.module": 'os.path.exist("a")',
    "tilt-version": 'version_settings(constraint=">=0.99.0")',
    "not-supported": 'docker_compose("a.yml")\ndc_resource("db", labels=["x"])',
    "not-supported.extension": 'v1alpha1.extension("a", repo_name="b")',
}


@pytest.fixture
def load(project):
    session = Session(Settings(project / "Devfile.py", offline=True), lambda event: None)

    def run(devfile):
        project.write({"Devfile.py": devfile})
        started = Load(session)
        assert started.outcome().config, started.outcome().diagnostics
        return started

    return run


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes(app, golden, name):
    app.write({"bad.json": '{\n  "a": 1,,\n}', "tilt_config.json": '{\n  "debgu": true\n}'})
    result = app.render(MISTAKES[name])
    assert result.code == (0 if name.startswith("not-supported") else 1)
    assert len(result.codes) == 1
    golden(name, result.err)


def test_a_devfile_is_python_that_knows_starlarks_type_names(project):
    result = project.render(
        """
        assert type("") == "string" and type("") is str and isinstance("", str) and type("") == str
        assert type(blob("")) in ["blob"] and type(struct()) == "struct" and type(os) == "module"
        assert os.path.isdir(".") and os.sep == "/" and sys.version_info >= (3, 11)
        assert shlex.split("a 'b c'") == ["a", "b c"] and os.path.join("a", "/b") == "a/b"
        print(f"{['a']}")
        """
    )
    assert (result.code, result.err) == (0, "['a']\n")


def test_the_command_line_wins_over_the_file(project):
    project.write({"tilt_config.json": '{"env": "file", "debug": true, "only": ["x"]}'})
    result = project.render(SETTINGS, "--", "a", "--debug=false", "--only", "b", "--extra=[1]")
    expected = [("debug", False), ("env", "file"), ("extra", [1.0]), ("only", ["b", "a"])]
    assert result.err == f"{expected}\n"


@pytest.mark.parametrize("words", ["--evn=a", "--env", "--debug=2", "--debug --debug", "--extra={"])
def test_bad_arguments(project, words):
    assert project.render(SETTINGS, "--", *words.split()).codes == ["bad-setting"]


@pytest.mark.parametrize(
    ("call", "enabled"),
    [
        ("set_enabled_resources(['a'])", ["a"]),
        ("set_enabled_resources([])", None),
        ("clear_enabled_resources()", []),
    ],
)
def test_selecting_resources(load, call, enabled):
    selection = load(f"config.parse()\nconfig.{call}\nlocal_resource('a', 'true')").context.state(
        Selection
    )
    assert (selection.enabled, selection.parsed, selection.site.span().line) == (enabled, True, 2)


@pytest.mark.parametrize(
    "constraint", [">=0.22.2", ">= 0.30.0 <1.0.0", "<0.1.0 || 0.36.x", "!0.1.0"]
)
def test_constraints_that_are_met(constraint):
    assert devloop.version_settings(constraint=constraint) is None


def test_settings_without_meaning_are_silent_and_buttons_warn_once(project):
    result = project.render(
        """
        analytics_settings(True), disable_snapshots(), set_team("a"), enable_feature("b")
        experimental_metrics_settings(a=1), docker_prune_settings(disable=True)
        for name in ["a", "b"]:
            v1alpha1.ui_button(name, inputs=[v1alpha1.ui_input_spec(name="x")])
            v1alpha1.cmd(name, args=["true"], start_on=v1alpha1.start_on_spec(ui_buttons=[name]))
        """
    )
    assert (result.code, result.codes) == (0, ["not-supported"])


def test_only_the_environment_outlives_a_load(project, load, monkeypatch):
    monkeypatch.setenv("LOADS", "")
    project.write({"lib.star": "SEEN = []", "a.yaml": config_map("a")})
    for _ in range(2):
        last = load(
            """
            load("lib.star", "SEEN")
            config.define_string("once")
            assert SEEN == [] and "mine" not in globals() and config.parse() == {}
            body = read_yaml("a.yaml")
            assert body["data"] == {"a": "1"}
            SEEN.append(1)
            mine = body["data"]["b"] = "2"
            k8s_yaml(encode_yaml(body))
            os.putenv("LOADS", os.getenv("LOADS") + "x")
            """
        )
    assert len(last.outcome().config.manifests) == 1
    assert devloop.os.environ["LOADS"] == "xx"


def test_a_reload_parses_and_writes_only_the_documents_that_changed(project, load, monkeypatch):
    devfile = """
        kept, _ = filter_yaml("all.yaml", kind="ConfigMap")
        k8s_yaml(encode_yaml_stream([{**o, "immutable": True} for o in decode_yaml_stream(kept)]))
        """
    project.write({"all.yaml": "---\n".join(config_map(f"many-{n}") for n in range(50))})
    load(devfile)
    work = []
    for module, name in ((objects, "parse"), (writer, "emit")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda value, real=real: work.append(1) or real(value))
    project.edit("all.yaml", "many-7\n", "edited\n")
    assert len(load(devfile).outcome().config.manifests) == 50
    assert 0 < len(work) <= 5


def test_what_is_read_is_watched(app):
    app.write({"Devfile.py": SETTINGS + 'k8s_yaml(filter_yaml(kustomize("app"), name="web")[0])'})
    loop = app.up("--no-apply")
    loop.until_rendered("web:1")
    app.edit("app/web.yaml", "web:1", "web:2")
    loop.until_rendered("web:2")
    app.write({"tilt_config.json": '{"env": "later"}'})
    assert loop.next("log", "later")


def test_a_filter_follows_saves_and_reruns_the_devfile_only_if_it_was_read(app):
    chain = 'print("ran")\n_, rest = filter_yaml(kustomize("app"), name="^x$")\n'
    chain += 'web, _ = filter_yaml(rest, kind="Deployment")\n'
    app.write({"Devfile.py": chain + "k8s_yaml(web)"})
    loop = app.up("--no-apply")
    loop.until_rendered("web:1")
    app.edit("app/web.yaml", "kind:", "kind")
    loop.next("render-failed")
    app.edit("app/web.yaml", "kind", "kind:")
    app.edit("app/web.yaml", "web:1", "web:2")
    loop.until_rendered("web:2")
    assert len(loop.seen("log", text="ran")) == 1
    app.write({"Devfile.py": chain + 'print("web:3" in str(web))'})
    loop.next("log", text="False")
    app.edit("app/web.yaml", "web:2", "web:3")
    loop.next("log", text="True")


def test_a_failed_render_is_reported_once_however_it_is_filtered(app):
    app.edit("app/kustomization.yaml", "web.yaml", "gone.yaml")
    alone = app.render('kustomize("app")').codes
    assert app.render('k8s_yaml(filter_yaml(kustomize("app")))').codes == alone
    assert app.render('print(filter_yaml(kustomize("app"))[0])').codes == alone


def test_from_ordinary_python(app):
    script = """
import devloop.devfile
from devloop import config, decode_yaml_stream, kustomize
from devloop.extensions.namespace import namespace_inject
[web] = decode_yaml_stream(namespace_inject(kustomize("app", min_version="5"), "dev"))
print(web["metadata"], "web:1" in str(devloop.kustomize("app")), config.parse())
"""
    result = app.call(sys.executable, "-c", script)
    assert result.text == "{'name': 'web', 'namespace': 'dev'} True {}\n"


def test_a_filtered_object_is_traced_to_its_file(app):
    result = app.render(
        """
        for _ in range(2):
            kept, _ = filter_yaml(encode_yaml(read_yaml("app/web.yaml")))
            k8s_yaml(blob(str(kept)))
        """
    )
    assert result.codes == ["duplicate-object"]
    assert "app/web.yaml:4" in result.err
