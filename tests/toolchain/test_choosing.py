import shutil
import sys

import pytest

from tests.support.binaries import binary
from tests.support.project import CASES


def call(arguments=""):
    return f'k8s_yaml(kustomize("app", {arguments}))'


def manage(project, version):
    folder = project.base / "data/devloop/tools/kustomize" / version
    folder.mkdir(parents=True)
    (folder / "kustomize").symlink_to(binary(f"kustomize-{version}"))


def claim(project, answer):
    """The real kustomize, giving the `version` output of one that cannot be had."""
    script = f'[ "$1" = version ] && echo \'{answer}\' && exit\nexec {binary("kustomize")} "$@"'
    project.script("kustomize", script)


def test_a_fitting_kustomize_on_path_needs_no_comment(app):
    result = app.render(call('min_version="v5.1.0", version=">=5.1,<6"'))
    assert (result.names, result.err) == (["web"], "")


def test_the_fallback_is_announced_with_both_versions(app, golden):
    app.use("kubectl-1.32.3")
    result = app.render(call())
    assert result.names == ["web"]
    golden("kubectl-fallback", result.err)


def test_the_fallback_can_be_refused(app, golden):
    app.use("kubectl")
    golden("tool-missing", app.render(call("fallback=False")).err)


def test_a_mismatch_underlines_the_argument_and_lists_every_candidate(app, golden):
    app.use("kubectl-1.17.5")
    golden("version-mismatch", app.render(call('min_version="5.1"')).err)


def test_a_managed_kustomize_comes_before_kubectl(app, golden):
    app.use("kustomize-5.4.3", "kubectl")
    manage(app, "5.8.1")
    manage(app, "5.7.1")
    golden("tool-skipped", app.render(call('version="5.7"')).err)


def test_kustomize_bin_is_the_only_candidate(app, golden):
    shutil.copy(binary("kustomize-5.4.3"), app / "old")
    assert app.render(call('kustomize_bin="old"')).err == ""
    golden("version-mismatch.given", app.render(call('"./old", min_version="5.5"')).err)
    assert app.render(call('kustomize_bin="absent"')).codes == ["tool-missing"]


def test_a_broken_kustomize_is_passed_over_with_the_reason(app):
    app.use("kubectl")
    app.script("kustomize", "echo 'No version is set for command kustomize' >&2; exit 126")
    result = app.render(call())
    assert result.names == ["web"]
    assert "No version is set" in result.err


def test_an_unknown_version_meets_only_what_its_era_proves(app, golden):
    claim(app, "(devel)")
    golden("version-unknown", app.render(call()).err)
    assert app.render(call('min_version="5.0"')).code == 0
    assert app.render(call('min_version="5.1"')).codes == ["version-mismatch"]


def test_a_version_newer_than_the_tables(app):
    claim(app, "v6.2.0")
    assert app.render(call('min_version="6.1"')).err == ""


def test_flags_take_part_in_the_choice(app, golden):
    app.use("kubectl")
    golden("flag-unsupported", app.render(call('flags=["--enable-exec"]')).err)
    app.use("kustomize", "kubectl")
    result = app.render(call('flags=["--load_restrictor", "LoadRestrictionsNone"]'))
    assert (result.names, result.codes[0]) == (["web"], "kubectl-fallback")
    golden("flag-unsupported.misspelt", app.render(call('flags=["--enable-hlem"]')).err)


def test_fields_take_part_in_the_choice(project, golden):
    project.copy(CASES / "versions/replacements-regex")
    project.use("kubectl-1.21.2")
    golden("field-unsupported", project.render('kustomize(".")').err)
    manage(project, "5.4.3")
    assert project.render().err == ""


def test_a_min_version_below_the_files_floor(project, golden):
    project.copy(CASES / "versions/sort-options")
    golden("min-version-too-low", project.render('kustomize(".", min_version="4.5")').err)


def test_needs_that_exclude_each_other(project, golden):
    project.copy(CASES / "versions/patches-string-form")
    golden("version-conflict", project.render('kustomize(".", min_version="5")').err)


@pytest.mark.parametrize("argument", ["min_version=5.1", 'min_version="new"', 'version=">"'])
def test_a_malformed_version(app, argument):
    assert app.render(call(argument)).codes == ["bad-argument"]


def test_a_version_that_was_never_released_for_this_platform(project, golden):
    project.copy(CASES / "versions/patches-multi-document")
    project.write(
        {"kustomization.yaml": "namePrefix: a-", "Devfile.py": 'kustomize(".", version="5.1")'}
    )
    project.online()
    on_a_mac = (
        "import platform; platform.system = lambda: 'Darwin'; platform.machine = lambda: 'arm64'\n"
        "from devloop.cli.main import main; main()"
    )
    golden("no-platform-binary", project.call(sys.executable, "-c", on_a_mac, "render").err)


def test_a_tool_installed_while_up_runs_is_picked_up(app):
    app.use()
    loop = app.up()
    loop.next("diagnostic", code="tool-missing")
    app.use("kubectl")
    loop.next("diagnostic", code="kubectl-fallback")
    manage(app, "5.8.1")
    loop.next("resolved", code="kubectl-fallback")


def test_doctor_shows_the_same_choice_and_downloads_nothing(app, site):
    app.use("kubectl-1.17.5")
    app.online()
    app.env["DEVLOOP_KUSTOMIZE_MIRROR"] = site.url
    app.write({"Devfile.py": call('min_version="5"')})
    result = app.run("doctor")
    assert "kubectl 1.17.5      embeds kustomize 2.0.3: too old" in result.out
    assert "download            would fetch 5.8.1" in result.out
    assert (result.code, site.requests) == (0, [])
