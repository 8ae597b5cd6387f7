"""What Tilt printed for each file in cases/starlark."""

import pytest

from tests.support.project import CASES

FOLDER = CASES / "starlark"
REQUIRED = (FOLDER / "required.txt").read_text().split()
OTHERS = ["globals_scope", "load_alias_first", "print_and_exit", "type_names"]


@pytest.mark.parametrize("name", REQUIRED + OTHERS)
def test_prints_what_tilt_prints(project, name):
    result = project.run("render", "-f", f"{name}.star", cwd=FOLDER)
    assert (result.code, result.err) == (0, (FOLDER / f"{name}.out").read_text())


@pytest.mark.parametrize("name", ["err_fail", "err_load_private", "err_yaml_multi_doc"])
def test_fails_in_tilts_words(project, name):
    result = project.run("render", "-f", f"{name}.star", cwd=FOLDER)
    assert result.code == 1
    assert (FOLDER / f"{name}.err").read_text().strip() in result.err


@pytest.mark.parametrize("name", ["err_blob_method", "err_dict_plus"])
def test_fails_in_pythons_words(project, name):
    assert project.run("render", "-f", f"{name}.star", cwd=FOLDER).codes == ["devfile-error"]
