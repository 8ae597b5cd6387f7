import json
import os
from pathlib import Path

import pytest
from packaging.version import Version

from devloop.process import Scope
from devloop.toolchain import releases
from devloop.toolchain.binary import Prober, read_version
from devloop.toolchain.versions import Range, embedded_kustomize, facts
from tests.support.binaries import binary
from tests.support.project import CASES

EVERY_BINARY = (CASES / "versions/matrix.tsv").read_text().partition("\n")[0].split()[1:]
REST = "GitCommit:$Format:%H$ BuildDate:1970-01-01T00:00:00Z GoOs:linux GoArch:amd64}"


@pytest.mark.parametrize(
    ("answer", "version", "era"),
    [
        (f"Version: {{KustomizeVersion:1.0.2 {REST}", "1.0.2", ">=0"),
        (f"Version: {{KustomizeVersion:v2.0.3 {REST}", "2.0.3", ">=0"),
        (f"Version: {{Version:kustomize/v3.3.0 {REST}", "3.3.0", ">=0"),
        (f"{{Version:kustomize/v4.5.7 {REST}", "4.5.7", ">=0"),
        (f"{{Version:3.5.4 {REST}", "3.5.4", ">=0"),
        ("v5.8.1\n", "5.8.1", ">=0"),
        ("5.1.1\n", "5.1.1", ">=0"),
        ("kustomize/v5.0.1\n", "5.0.1", ">=0"),
        ("{v5.8.1  2026-02-10T07:04:53Z   }", "5.8.1", ">=0"),
        ("v7.0.0-rc.1\n", "7.0.0", ">=0"),
        (f"Version: {{KustomizeVersion:unknown {REST}", None, "<=3.2.0"),
        (f"{{Version:unknown {REST}", None, ">=3.2.1,<5"),
        ("(devel)\n", None, ">=5"),
        ("v0.0.0-20250101000000-abcdef123456\n", None, ">=0"),
        ("", None, ">=0"),
    ],
)
def test_every_form_of_kustomize_version(answer, version, era):
    found = read_version("kustomize", Path("kustomize"), answer)
    assert (found.engine, found.era.spec) == (version and Version(version), era)


@pytest.mark.parametrize(
    ("client", "reported", "engine"),
    [
        ("v1.14.0", None, "2.0.3"),
        ("v1.21.14-eks-18ef993", None, "4.1.2"),
        ("v1.32.4-dispatcher", "v5.5.0", "5.5.0"),
        ("v1.33.0", "v5.5.0", "5.6.0"),
        ("v1.45.0", "v6.1.0", "6.1.0"),
        ("v1.45.0", None, None),
    ],
)
def test_the_kustomize_inside_kubectl(client, reported, engine):
    answer = json.dumps({"clientVersion": {"gitVersion": client}, "kustomizeVersion": reported})
    assert read_version("kubectl", Path("kubectl"), answer).engine == (engine and Version(engine))


@pytest.mark.parametrize("spec", [spec for spec in EVERY_BINARY if "kubectl" in spec])
def test_the_tables_hold_for_each_real_kubectl(project, spec):
    found = Prober(use_disk=False).probe("kubectl", binary(spec), Scope(), os.environ)
    assert found.name == spec.replace("-", " ")
    assert found.engine == embedded_kustomize("kubectl", found.version)
    for flag, known in facts("flags").items():
        refused = "unknown flag" in project.call(binary(spec), "kustomize", f"{flag}=", "-h").err
        assert refused == (found.version not in Range(known.get("kubectl", ">=1.21"))), flag


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("5.4.3", "5.4.3", "5.4.2"),
        ("v5.4", "5.4.9", "5.5.0"),
        ("5.4.x", "5.4.0", "5.3.0"),
        ("5", "5.8.1", "4.5.7"),
        (">=5.1,<5.8", "5.7.1", "5.8.0"),
        (">= v5.1 <5.8", "5.1.0", "5.0.3"),
    ],
)
def test_version_ranges(text, inside, outside):
    assert Version(inside) in Range.matching(text)
    assert Version(outside) not in Range.matching(text)


@pytest.mark.parametrize(
    ("version", "path"),
    [
        ("3.2.0", "v3.2.0/kustomize_3.2.0_linux_amd64"),
        ("3.2.3", "kustomize%2Fv3.2.3/kustomize_kustomize.v3.2.3_linux_amd64"),
        ("5.8.1", "kustomize%2Fv5.8.1/kustomize_v5.8.1_linux_amd64.tar.gz"),
    ],
)
def test_release_layouts(monkeypatch, version, path):
    monkeypatch.setattr(releases, "this_platform", lambda: "linux/amd64")
    asset = releases.asset("kustomize", Version(version), {"DEVLOOP_KUSTOMIZE_MIRROR": "m/"})
    assert asset.url == f"m/{path}"
