"""Each `python` block of these pages is a whole Devfile for examples/shop."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    *(f"docs/{name}.md" for name in ("api", "extensions", "kustomize", "deploy")),
    *(f"extensions/{name}/README.md" for name in ("namespace", "configmap", "secret", "dotenv")),
]
BLOCKS = {
    f"{page}-{number}": block
    for page in PAGES
    for number, block in enumerate(
        re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text())
    )
}


@pytest.mark.parametrize("name", BLOCKS)
def test_it_renders(project, name):
    project.copy(ROOT / "examples/shop")
    result = project.render(BLOCKS[name])
    assert (result.code, result.codes) == (0, [])
    assert bool(result.objects) == bool(re.search(r"k8s_yaml|_create\(", BLOCKS[name]))


def test_the_readme_shows_the_root_devfile(project):
    (block,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "README.md").read_text())
    assert block in (ROOT / "Devfile.py").read_text()
    assert project.run("render", "-f", ROOT).objects


@pytest.mark.parametrize(
    "page", ["docs/images.md", "docs/performance.md", "extensions/restart_process/README.md"]
)
def test_those_with_folders_of_their_own_load(project, page):
    project.write({f"{name}/Dockerfile": "FROM scratch" for name in ("web", "api")})
    project.write({"example/kustomization.yaml": "resources: []"})
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text())
    result = project.render("".join(blocks))
    assert blocks and result.code == 0
    assert set(result.codes) <= {"image-unused"}
