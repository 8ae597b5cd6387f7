import json
import random
import re

import pytest

from tests.support.corpus import corpus
from tests.support.project import CASES
from tests.support.samples import DEPLOYMENT, config_map


@pytest.mark.parametrize("case", sorted(path.name for path in (CASES / "slices").iterdir()))
def test_an_edit_that_breaks_a_naive_slice(project, renderer, any_size, case):
    project.copy(CASES / "slices" / case)
    edit = json.loads((project / "case.json").read_text())["edit"]
    project.write({"app/probe.yaml": DEPLOYMENT.replace("web", "probe")})
    project.edit("app/kustomization.yaml", "resources:\n", "resources:\n- probe.yaml\n")
    session = renderer("all")
    assert session.agrees()
    session.rest()

    project.edit("app/probe.yaml", "probe:1", "probe:2")
    assert session.agrees()
    assert session.sliced == (case != "foreign-openapi")

    project.edit(edit["file"], edit["old"], edit["new"])
    assert session.agrees()
    assert session.sliced == (case == "shared-base")


def workload(name):
    return (
        DEPLOYMENT.replace("web", name)
        + "          args: [--fast, --level=1]\n"
        + "          resources:\n            limits: {cpu: 1}\n"
        + "          env:\n            - {name: MODE, value: plain}\n"
        + "      serviceAccountName: default\n"
        + "      volumes:\n        - configMap: {name: none}\n"
        + "---\n"
        + config_map(f"{name}-data")
    )


TANGLE = {
    "all/kustomization.yaml": """
        resources: [../shop, ../store, ../blue, ../green]
        namePrefix: all-
        images: [{name: nginx, newTag: "1.27"}]
        replacements:
          - source: {kind: ConfigMap, name: source-data, fieldPath: data.a}
            targets:
              - select: {kind: Deployment, name: shop}
                fieldPaths: [metadata.annotations.copied]
                options: {create: true}
    """,
    "shop/kustomization.yaml": "resources: [shop.yaml, source.yaml]",
    "shop/shop.yaml": workload("shop"),
    "shop/source.yaml": workload("source"),
    "store/kustomization.yaml": """
        resources: [store.yaml, runner.yaml]
        namePrefix: ci-
        configMapGenerator: [{name: settings, literals: [a=plain]}]
        configurations: [names.yaml]
        vars: [{name: RUNNER, objref: {apiVersion: v1, kind: ServiceAccount, name: runner}}]
    """,
    "store/names.yaml": """
        nameReference:
          - kind: ServiceAccount
            fieldSpecs: [{kind: ConfigMap, path: data/account}]
    """,
    "store/store.yaml": workload("store"),
    "store/runner.yaml": "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: runner\n",
    "base/kustomization.yaml": "resources: [base.yaml]",
    "base/base.yaml": workload("base"),
    "blue/kustomization.yaml": "resources: [../base]\nnameSuffix: -blue",
    "green/kustomization.yaml": "resources: [../base]\nnameSuffix: -green",
}
WORKLOADS = ["shop/shop.yaml", "shop/source.yaml", "store/store.yaml", "base/base.yaml"]
HARMLESS = ["one", "two", "nginx", "runner", "ci-runner", "settings", '"8080"']
TRICKY = ["$(RUNNER)", "8080", "true", "2001-01-01", "0o17", "null", "[", "&a x", "!!int '1'"]
# Each: what is replaced, and by what. WORD is any word, and N any number.
EDITS = [
    (r"(image: ).*", r"\1WORD"),
    (r"(replicas: ).*", r"\g<1>N"),
    (r"(args: \[)", r"\1WORD, "),
    (r"(cpu: )\w+", r"\g<1>N"),
    (r"(MODE, value: )[^}]*", r"\1WORD"),
    (r"( +env:\n)", r"\1            - {name: VN, value: WORD}\n"),
    (r"(\n  a: ).*", r"\1WORD"),
    (r"(\ndata:\n)(  account: .*\n)?", r"\1  account: WORD\n"),
    (r"(serviceAccountName: ).*", r"\1WORD"),
    (r"(configMap: \{name: )[^}]*", r"\1WORD"),
    (r"(?s)(.*)---\n(.*)", r"\2---\n\1"),
    (r"^", r"# N\n"),
]


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_give_what_a_fresh_build_gives(project, renderer, any_size, seed):
    chance = random.Random(seed)
    project.write(TANGLE)
    session, slices = renderer("all"), 0
    assert session.render()
    for step in range(30):
        before = {project / name: (project / name).read_text() for name in WORKLOADS}
        for path in chance.sample(list(before), chance.choice([1, 1, 1, 2])):
            pattern, new = chance.choice(EDITS)
            word = chance.choice(TRICKY if chance.random() < 0.3 else HARMLESS)
            new = new.replace("N", str(step + 2)).replace("WORD", word).replace(r"\1", r"\g<1>")
            path.write_text(re.sub(pattern, new, before[path], count=1))
        fresh = project.build("all")
        assert session.render() == (None if fresh.code else fresh.out), f"at step {step}"
        slices += session.sliced
        if fresh.code:
            for path, text in before.items():
                path.write_text(text)
        if chance.random() < 0.1:
            session.rest()
            session = renderer("all")
    assert slices >= 3


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("value: plain", "value: $(RUNNER)"),
        ("--fast", "2001-01-01"),
        ("\ndata:\n", "\ndata:\n  account: ci-runner\n"),
    ],
)
def test_self_contained_fields_that_another_part_has_a_say_in(
    project, renderer, any_size, old, new
):
    project.write(TANGLE)
    session = renderer("all")
    assert session.render()
    project.edit("base/base.yaml", old, new)
    assert session.agrees()
    assert session.builds == ["whole"]


def test_a_source_that_a_patch_has_renamed(project, renderer, any_size):
    project.write(TANGLE)
    project.edit("all/kustomization.yaml", "source-data", "renamed")
    rename = '[{"op": "replace", "path": "/metadata/name", "value": "renamed"}]'
    patches = f"\npatches: [{{target: {{name: store-data}}, patch: '{rename}'}}]\nnamePrefix"
    project.edit("store/kustomization.yaml", "\nnamePrefix", patches)
    session = renderer("all")
    assert session.render()
    project.edit("store/store.yaml", 'a: "1"', "a: other")
    assert "copied: other" in session.render()


@pytest.mark.parametrize(
    ("tree", "root", "file"),
    [
        ("cluster-api-1.9.0", "config/default", "config/manager/manager.yaml"),
        ("kubeflow-1.9.1", "example", "apps/centraldashboard/upstream/base/deployment.yaml"),
        (
            "argo-cd",
            "manifests/ha/cluster-install",
            "manifests/base/dex/argocd-dex-server-deployment.yaml",
        ),
    ],
)
def test_the_first_edit_of_a_real_tree_is_sliced(project, renderer, tree, root, file):
    project.copy(corpus(tree))
    session = renderer(root)
    assert session.render()
    start, indent = re.search(r"( env:\n)( +)", (project / file).read_text()).groups()
    project.edit(file, start, f"{start}{indent}- {{name: ADDED, value: here}}\n")
    assert "ADDED" in session.render()
    assert session.builds == ["slice", "slice"]
    session.rest()
    assert session.builds == ["whole"]
    assert not session.retractions
