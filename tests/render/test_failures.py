"""Each way to break a tree, run through the real kustomize. The golden file is the expectation."""

import base64

import pytest

from tests.support.samples import DEPLOYMENT, config_map

K, WEB, PATCH = "app/kustomization.yaml", "app/web.yaml", "app/patch.yaml"
BASE = "resources:\n  - web.yaml\n"
PATCHED = BASE + "patches:\n  - path: patch.yaml\n"
HEAD = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n"
COMPONENT = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"


def json_patch(operation, target="kind: Deployment"):
    return {
        K: f"{BASE}patches:\n  - target: {{{target}}}\n    patch: |-\n      - {{{operation}}}\n"
    }


def replacement(source="kind: Deployment, name: web", path="metadata.labels.a", select=True):
    chosen = "select: {kind: Deployment}, " if select else ""
    targets = f"    targets:\n      - {{{chosen}fieldPaths: ['{path}']}}\n"
    return {K: f"{BASE}replacements:\n  - source: {{{source}}}\n{targets}"}


def generator(body, kind="configMap"):
    return f"{kind}Generator:\n  - name: settings\n    {body}\n"


BREAKS = {
    "file-missing": {K: "resources:\n  - web.yml\n"},
    "file-missing.base": {K: "resources: [../../base]", "base/kustomization.yaml": BASE},
    "file-missing.patch": {K: PATCHED},
    "file-missing.pattern": {K: "resources: ['*.yaml']"},
    "file-missing.env": {K: generator("envs: [.env]"), "app/.env.local": ""},
    "file-outside-root": {K: "resources: [../web.yaml]", "web.yaml": DEPLOYMENT},
    "yaml-syntax": {WEB: config_map("a") + "---\n" + DEPLOYMENT.replace("  image", "    image")},
    "yaml-syntax.tab": {WEB: DEPLOYMENT.replace("  replicas", "\treplicas")},
    "yaml-syntax.space": {WEB: DEPLOYMENT.replace("kind: ", "kind:\u00a0")},
    "yaml-syntax.colon": {WEB: DEPLOYMENT.replace("replicas: 1", "replicas:1")},
    "yaml-syntax.quote": {WEB: DEPLOYMENT.replace("name: web", 'name: "web', 1)},
    "yaml-syntax.conflict": {WEB: HEAD + "<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> main\n"},
    "yaml-syntax.kustomization": {K: BASE + " namePrefix: a-\n"},
    "yaml-syntax.patch": {K: PATCHED, PATCH: HEAD + "spec:\n  replicas: 2\n paused: true\n"},
    "yaml-syntax.inline-patch": json_patch("op: add, path: /a, value: [1"),
    "yaml-syntax.latin-1": {WEB: config_map("a", "café").encode("latin-1")},
    "yaml-limit": {
        WEB: HEAD
        + "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
        + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    },
    "duplicate-key": {WEB: config_map("a") + "---\n" + DEPLOYMENT + "          image: web:2\n"},
    "duplicate-key.separator": {WEB: config_map("a") + DEPLOYMENT},
    "bad-entry.itself": {K: BASE + "  - kustomization.yaml\n"},
    "wrong-type.label-list": {
        K: BASE + "namePrefix: a-",
        WEB: HEAD + "  annotations:\n    - app: web\n",
    },
    "wrong-type.env-from": {
        K: BASE + generator("literals: [a=b]"),
        WEB: DEPLOYMENT + "          envFrom: settings\n",
    },
    "patch-path.slash": json_patch(
        "op: add, path: spec/template/spec/containers/0/args/0, value: a"
    ),
    "bad-replacement.field-path": replacement(
        "kind: Deployment, name: webb, fieldPath: .metadata.name"
    ),
    "not-an-object": {WEB: "apiVersion: v1\nkind: Service\nmetadata:\n  nme: web\n"},
    "not-an-object.version": {WEB: "kind: Service\nmetadata:\n  name: web\n"},
    "not-an-object.json-patch": {WEB: "- {op: remove, path: /a}\n"},
    "duplicate-object": {K: BASE + "  - again.yaml\n", "app/again.yaml": HEAD},
    "duplicate-object.one-file": {WEB: DEPLOYMENT + "---\n" + HEAD},
    "duplicate-object.shared-base": {
        K: "resources: [../one, ../two]",
        "one/kustomization.yaml": "resources: [../base]",
        "two/kustomization.yaml": "resources: [../base]",
        "base/kustomization.yaml": BASE,
        "base/web.yaml": DEPLOYMENT,
    },
    "duplicate-object.namespace": {
        K: BASE + "namespace: dev\n",
        WEB: f"{HEAD}  namespace: a\n---\n{HEAD}  namespace: b\n",
    },
    "no-kustomization": {K: "resources: [db]", "app/db/kustomisation.yaml": ""},
    "no-kustomization.root": {"Devfile.py": 'kustomize(".")'},
    "bad-kustomization": {"app/kustomization.yml": BASE},
    "bad-kustomization.empty": {K: "# nothing yet\n"},
    "bad-kustomization.kind": {K: "kind: Kustomisation\n" + BASE},
    "bad-kustomization.regex": json_patch("op: remove, path: /spec", "name: '*web'"),
    "bad-kustomization.replicas": {K: BASE + "replicas:\n  - {name: wbe1, count: 2}\n"},
    "bad-kustomization.order": {K: BASE + "sortOptions: {order: first}\n"},
    "bad-kustomization.builtin": {
        K: BASE + "transformers: [patch.yaml]",
        PATCH: "apiVersion: builtin\nkind: LabelTransfomer\nmetadata: {name: a}\n",
    },
    "bad-entry": {K: "resources: [c]", "app/c/kustomization.yaml": COMPONENT + "namePrefix: a"},
    "bad-entry.base": {K: "components: [c]", "app/c/kustomization.yaml": "namePrefix: a"},
    "bad-entry.file": {K: "resources: [c/kustomization.yaml]", "app/c/kustomization.yaml": BASE},
    "bad-entry.folder": {K: generator("files: [conf]"), "app/conf/a.ini": ""},
    "bad-entry.empty": {K: BASE + "  -\n"},
    "bad-entry.joined": {K: BASE + "   - db.yaml\n"},
    "base-cycle": {K: "resources: [../db]", "db/kustomization.yaml": "resources: [../app]"},
    "unknown-field": {K: BASE + "nameprefx: a-\n"},
    "unknown-field.nested": {K: BASE + "images:\n  - name: web\n    tag: v2\n"},
    "unknown-field.misplaced": {K: BASE + generator("envs: []") + "literals: [a=b]\n"},
    "wrong-type": {K: BASE + "images:\n  - name: web\n    newTag: 1.10\n"},
    "wrong-type.list": {K: "resources: web.yaml\n"},
    "wrong-type.labels": {K: BASE + "labels:\n  team: shop\n"},
    "wrong-type.label-value": {K: BASE + "commonAnnotations:\n  a: b\n  scrape: true\n"},
    "wrong-type.literal": {K: generator("literals:\n      - MODE: dev")},
    "wrong-type.number-key": {WEB: config_map("ports") + "  8080: default/web:80\n"},
    "wrong-type.containers": {K: PATCHED, PATCH: DEPLOYMENT.replace("- name: web", "  name: web")},
    "wrong-type.metadata": {
        K: BASE + "commonLabels: {a: b}",
        WEB: HEAD + "  labels:\n    - app: web\n",
    },
    "field-unsupported.string-patches": {K: BASE + "patches:\n  - patch.yaml\n", PATCH: HEAD},
    "patch-no-match": {K: PATCHED, PATCH: HEAD.replace("web", "webb")},
    "patch-no-match.kind": {K: PATCHED, PATCH: HEAD.replace("Deployment", "StatefulSet")},
    "patch-no-match.version": {K: PATCHED, PATCH: HEAD.replace("apps/v1", "apps/v1beta1")},
    "patch-path": json_patch("op: replace, path: /spec/templte/spec, value: 1"),
    "patch-path.remove": json_patch("op: remove, path: /spec/paused"),
    "patch-path.index": json_patch(
        "op: add, path: /spec/template/spec/containers/1/args, value: []"
    ),
    "patch-path.test": json_patch("op: test, path: /spec/replicas, value: 5"),
    "bad-patch": {K: PATCHED, PATCH: "spec:\n  replicas: 2\n"},
    "bad-patch.operation": json_patch("op: replce, path: /spec/replicas, value: 2"),
    "bad-patch.no-target": {K: PATCHED, PATCH: "- {op: remove, path: /spec}\n"},
    "bad-patch.both": {K: PATCHED + "    patch: x\n", PATCH: HEAD},
    "generator-merge": {
        K: "resources: [../base]\n" + generator("behavior: merge"),
        "base/kustomization.yaml": generator("namespace: shop"),
    },
    "generator-merge.exists": {K: BASE + generator("literals: [a=b]"), WEB: config_map("settings")},
    "bad-generator": {K: generator("literals: [a=b, verbose]")},
    "bad-generator.twice": {K: generator("literals: [a=b]\n    envs: [.env]"), "app/.env": "a=c"},
    "bad-generator.nameless": {K: "configMapGenerator:\n  - literals: [a=b]\n"},
    "bad-replacement": replacement("kind: Deployment, name: webb"),
    "bad-replacement.source-field": replacement("kind: Deployment, fieldPath: spec.replica"),
    "bad-replacement.target": replacement(path="spec.template.spec.containers.[name=webb].image"),
    "bad-replacement.select": replacement(select=False),
    "bad-replacement.type": replacement(path="spec.replicas"),
    "bad-var": {
        K: BASE + "vars:\n  - name: X\n    objref: {apiVersion: v1, kind: Service, name: db}"
    },
    "flag-needed": {K: "helmCharts:\n  - name: redis\n"},
    "flag-needed.plugin": {
        K: "generators: [patch.yaml]",
        PATCH: "apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata: {name: a}\n",
    },
    "remote-unreachable": {
        K: "resources:\n  - https://me:token@127.0.0.1:9/team/repo//base?ref=v1"
    },
    "renderer-crashed": {
        K: BASE + "replacements:\n  - source: {kind: Deployment}\n    targets: [null]"
    },
    "render-failed": {
        K: "resources: [../base]",
        "base/kustomization.yaml": "buildMetadata: [origin]\nopenapi: {version: v0.0.1}\n",
    },
}


@pytest.mark.parametrize("name", BREAKS)
def test_failure(app, golden, name):
    app.write(BREAKS[name])
    result = app.render()
    assert (result.code, result.out) == (1, "")
    golden(name, result.err)


# 4.5.7 words many errors differently. These need a newer version, or do not fail there.
NOT_ON_4 = (
    "empty",
    "order",
    "string-patches",
    "replacement.target",
    "render-failed",
    "crashed",
    "label-list",
    "env-from",
)


@pytest.mark.parametrize("name", [name for name in BREAKS if not name.endswith(NOT_ON_4)])
def test_same_code_on_kustomize_4(app, name):
    app.use("kubectl-1.25.3")
    app.write(BREAKS[name])
    assert app.render().codes[-1] == name.partition(".")[0]


MARKER = "s3cr3t-marker"
ENCODED = base64.b64encode(MARKER.encode()).decode()
SECRET = f"apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\nstringData:\n  word: {MARKER}\n"
LEAKS = {
    "syntax": {WEB: SECRET.replace(MARKER, f"{MARKER}: x")},
    "open quote": {WEB: SECRET.replace(MARKER, f'"{MARKER}')},
    "slipped out": {WEB: SECRET + f"{MARKER}\nmore: x\n"},
    "block": {WEB: SECRET + f"  key: |\n    one\n {MARKER}\n"},
    "number key": {WEB: SECRET + f"  1: {MARKER}\n"},
    "duplicate key": {WEB: SECRET + f"  word: {MARKER}2\n"},
    "no name": {WEB: SECRET.replace("name: login", "x: y")},
    "one line": {WEB: f'{{"kind": "Secret", "data": {{"a": "{ENCODED}"}}}}'},
    "literal": {K: generator(f"literals: [a={MARKER}, {MARKER}x]", "secret")},
    "literal mapping": {K: generator(f"literals:\n      - word: {MARKER}", "secret")},
    "literal syntax": {K: generator(f"literals:\n      - a={MARKER}: x: y", "secret")},
    "env": {K: generator("envs: [.env]", "secret"), "app/.env": f"A={MARKER}".encode() + b"\xe9"},
    "patch": {K: PATCHED, WEB: SECRET, PATCH: f"stringData:\n  other: {MARKER}-2\n"},
    "patch shape": {K: PATCHED, WEB: SECRET, PATCH: SECRET.replace("word:", "-")},
    "json patch": json_patch(f"op: add, path: /x/y, value: {MARKER}-3", "kind: Secret")
    | {WEB: SECRET},
    "alias": {WEB: SECRET.replace(MARKER, f"*{MARKER}")},
    "literal under files": {K: generator(f"files:\n      - PW={MARKER}", "secret")},
    "env file as a resource": {K: "resources: [a.env]", "app/a.env": f"PW={MARKER}"},
    "json patch file": {
        K: PATCHED + "    target: {kind: Secret}\n",
        PATCH: f"- op: add\n  path: /data/a\n    value: {ENCODED}\n",
    },
    "json patch by name": json_patch(f"op: add, path: /data/x/y, value: {MARKER}-4", "name: login")
    | {WEB: SECRET},
    "command": {"Devfile.py": f'local("false --from-literal=pw={MARKER}")'},
    "extension": {"Devfile.py": f'secret_from_dict("s", inputs={{"pw": "{MARKER}"}})'},
    "conflict": {
        K: BASE + "namespace: dev",
        WEB: SECRET + "---\n" + SECRET.replace("login", "login\n  namespace: b"),
    },
}


@pytest.mark.parametrize("tool", ["kustomize", "kubectl-1.22.4"])
@pytest.mark.parametrize("name", LEAKS)
def test_no_failure_shows_a_secret(app, name, tool):
    app.use(tool)
    app.write(LEAKS[name])
    for result in (app.render(), app.render(None, "--json")):
        assert result.code == 1
        assert MARKER not in result.text
        assert ENCODED not in result.text


def test_a_killed_kustomize(app):
    app.wrap_kustomize("kill -9 $$")
    assert "kustomize was killed by signal 9" in app.render().err


def test_an_unused_call_still_reports_its_failure(app):
    assert app.render('kustomize("nowhere")\nk8s_yaml(kustomize("app"))').codes == ["file-missing"]


def test_each_deprecation_appears_once_at_its_lines(app, golden):
    labels = "commonLabels: {a: b}\n"
    app.write({K: f"{labels}resources: [../base]", "base/kustomization.yaml": labels})
    result = app.render()
    assert result.codes == ["deprecated-field"]
    golden("deprecated-field", result.err)


def test_other_warnings_are_passed_on(app, golden):
    var = "vars:\n  - name: X\n    objref: {apiVersion: apps/v1, kind: Deployment, name: web}"
    app.write({K: BASE + var})
    golden("renderer-warning", app.render().err)


def test_a_stray_space_that_drops_a_base(app, golden):
    app.write(
        {
            K: "resources:\n  - ../db\n   - ../../cache\n",
            "cache/kustomization.yaml": "resources: []",
        }
    )
    result = app.render()
    assert result.code == 0
    golden("joined-entries", result.err)
