"""The version facts, held against the outcome of every real binary in matrix.tsv."""

import csv
import hashlib
import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from packaging.version import Version

from devloop.render.scan.scanner import Surroundings, scan
from devloop.render.versions.needs import bug_needs, differences, field_needs
from devloop.toolchain.binary import Binary
from devloop.toolchain.versions import embedded_kustomize
from devloop.watch.inputs import Inputs
from tests.support.binaries import binary
from tests.support.corpus import BUILDS, corpus
from tests.support.project import CASES, objects_of
from tests.support.samples import DEPLOYMENT, config_map

with (CASES / "versions/matrix.tsv").open() as file:
    MATRIX = {row.pop("case"): row for row in csv.DictReader(file, delimiter="\t")}
BINARIES = list(MATRIX["baseline"])
ANCHORS = [case for case in MATRIX if case.startswith(("alias-", "merge-key-"))]
HERE = 'k8s_yaml(kustomize("."%s))'


def engine(spec):
    tool, version = spec.split("-")
    return embedded_kustomize(tool, Version(version)) if tool == "kubectl" else Version(version)


def tree_of(folder):
    return scan(folder, Surroundings(Inputs(), {}, fetch=None))


@pytest.mark.parametrize("spec", BINARIES)
def test_the_matrix_is_what_the_binaries_do(project, spec):
    def outcome(case):
        result = project.build(CASES / "versions" / case, spec)
        return (
            "fail" if result.code else "ok:" + hashlib.sha256(result.out.encode()).hexdigest()[:8]
        )

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(outcome, MATRIX)) == [row[spec] for row in MATRIX.values()]


@pytest.mark.parametrize("case", MATRIX)
def test_no_binary_that_renders_a_tree_lacks_one_of_its_fields(case):
    needs = field_needs(tree_of(CASES / "versions" / case))
    for spec, outcome in MATRIX[case].items():
        assert outcome == "fail" or all(engine(spec) in need.versions for need in needs), spec


@pytest.mark.parametrize("case", MATRIX)
def test_skew_is_reported_exactly_where_outcomes_differ(case):
    tree, row = tree_of(CASES / "versions" / case), MATRIX[case]
    for ours, theirs in itertools.permutations(BINARIES, 2):
        # devloop expands anchors for itself, and so always gets the newest outcome.
        here = row[BINARIES[-1] if case in ANCHORS else ours]
        if here != "fail":
            found = differences(tree, engine(ours), engine(theirs))
            assert bool(found) == (here != row[theirs]), (ours, theirs, found)


@pytest.mark.parametrize("build", [build for build in BUILDS if "kubeflow" not in build])
@pytest.mark.parametrize("spec", ["kubectl-1.25.3", "kubectl-1.29.4", "kustomize-5.4.3"])
def test_corpus_gets_a_warning_exactly_if_another_version_differs(project, build, spec):
    tree, other = tree_of(corpus(build)), project.build(corpus(build), spec)
    newest = project.build(corpus(build))
    # The API server ignores a null creationTimestamp, so losing one is no difference.
    texts = (re.sub(r" *creationTimestamp: null\n", "", side.out) for side in (other, newest))
    same = other.code == 0 and objects_of(next(texts)) == objects_of(next(texts))
    assert same == (not differences(tree, Version("5.8.1"), engine(spec)))
    assert not (same and bug_needs(tree, Binary("kustomize", None, None, engine(spec))))


@pytest.mark.parametrize("version", ["1.17.5", "1.21.0", "1.22.4", "1.23.6", "1.24.3"])
def test_anchors_give_the_newest_objects_on_old_kubectls(project, version):
    project.use(f"kubectl-{version}")
    for case in ANCHORS:
        folder = CASES / "versions" / case
        result = project.render(f'k8s_yaml(kustomize("{folder}"))')
        # 2.0.3 has no `patches` of the object form, whatever is done about anchors.
        if result.codes[-1] != "field-unsupported":
            assert result.objects == project.build(folder).objects, case
    assert not list((project.base / "tmp").iterdir())


def test_expansion_is_announced_and_errors_still_point_at_the_users_lines(project, golden):
    project.use("kubectl-1.22.4")
    project.copy(CASES / "versions/merge-key-chained")
    golden("anchors-expanded", project.render(HERE % "").err)
    text = "# a comment\n" + config_map("a", extra="  labels: &l {a: b:c}\n  annotations: *l\n")
    project.write({"kustomization.yaml": "resources: [a.yaml]", "a.yaml": text + "  80: http\n"})
    assert "┌─ a.yaml:10:3" in project.render().err


def test_anchors_in_a_remote_file_are_explained(project, site, golden):
    project.use("kubectl-1.22.4")
    project.online()
    site.files["/a.yaml"] = config_map("a", extra="  labels: {<<: {a: b}}\n").encode()
    project.write({"kustomization.yaml": f"resources: [{site.url}/a.yaml]"})
    result = project.render(HERE % ", version='4.2'")
    assert result.codes[-1] == "renderer-bug"
    assert "anchors in a remote file" in result.err


def test_skew_with_production(project, golden):
    project.copy(CASES / "versions/components-after-generators")
    golden("production-skew", project.render(HERE % ', deployed_by="flux@2.1"').err)
    assert project.render(HERE % ', deployed_by="argocd@2.8"').err == ""
    golden("target-unknown", project.render(HERE % ', deployed_by="flux@9.0"').err)


def test_a_known_bug_prefers_another_candidate_or_is_explained(project, golden):
    project.copy(CASES / "versions/patches-multi-delete")
    project.use("kustomize-5.4.3")
    golden("renderer-bug", project.render(HERE % "").err)
    project.use("kustomize-5.4.3", "kubectl-1.34.3")
    assert project.render().code == 0


def test_a_silent_bug_is_warned_of(project, golden):
    project.copy(CASES / "versions/null-patched-twice")
    project.use("kubectl-1.29.4")
    golden("renderer-risk", project.render(HERE % "").err)


def test_helm_4_needs_the_newest_kustomize(project):
    project.use("kustomize-5.7.1", "helm-4.2.0")
    project.write(
        {
            "kustomization.yaml": "helmCharts: [{name: web}]",
            "charts/web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0",
            "charts/web/values.yaml": "{}",
            "charts/web/templates/web.yaml": DEPLOYMENT,
        }
    )
    assert "known bug with helm 4.2.0" in project.render(HERE % ', flags=["--enable-helm"]').err
    project.use("kustomize-5.8.1", "helm-4.2.0")
    assert project.render().names == ["web"]


def test_diff_against_another_kustomize(project):
    project.copy(CASES / "versions/components-after-generators")
    project.write({"Devfile.py": HERE % ""})
    different = project.run("diff", "--against", binary("kubectl-1.29.4"))
    assert different.code == 1
    assert "ConfigMap" in different.out
    assert "known cause: kustomization.yaml:" in different.out
    assert project.run("diff", "--against", "5.8.1").code == 0
    assert project.run("diff", "--against", "flux@2.1").code == 2


def test_diff_against_fetches_the_other_and_leaves_anchors_alone(project, site):
    project.copy(CASES / "versions/merge-key-patched")
    project.write({"Devfile.py": HERE % ""})
    assert project.run("diff", "--against", binary("kubectl-1.22.4")).code == 1
    project.online()
    project.env["DEVLOOP_KUSTOMIZE_MIRROR"] = site.url
    site.publish_kustomize("5.4.3", binary("kustomize-5.4.3"))
    result = project.run("diff", "--against", "argocd@2.13")
    assert (result.code, result.codes) == (0, ["tool-downloaded"])


@pytest.mark.parametrize(
    "field", ["  paused: null # later\n", "  paused: null", "          resources: null\n"]
)
def test_the_null_bug_is_found_however_it_is_spelt(project, field):
    head = DEPLOYMENT.partition("spec:")[0]
    patches = {f"{name}.yaml": f"{head}  labels: {{{name}: x}}\n" for name in "ab"}
    kustomization = "resources: [web.yaml]\npatches: [{path: a.yaml}, {path: b.yaml}]"
    project.write({"kustomization.yaml": kustomization, "web.yaml": DEPLOYMENT + field, **patches})
    project.use("kubectl-1.30.3")
    result = project.render(HERE % "")
    assert ': "null"' in result.out
    assert "renderer-risk" in result.codes


def test_skew_through_a_transformers_configuration(project):
    config = "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\npath: two.yaml"
    both = f"{config_map('a')}---\n{config_map('b')}"
    kustomization = "resources: [all.yaml]\ntransformers: [config.yaml]"
    project.write(
        {
            "kustomization.yaml": kustomization,
            "config.yaml": config,
            "all.yaml": both,
            "two.yaml": both,
        }
    )
    assert project.build(".", "kubectl-1.30.3").code
    assert project.render(HERE % ', deployed_by="flux@2.1"').codes == ["production-skew"]
