import shutil

import pytest

from devloop.render.scan.remote import Repository
from tests.support.samples import config_map
from tests.support.servers import commit, git

GITHUB = "https://github.com/org/repo"


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("github.com/org/repo/a/b?ref=v1", (GITHUB, "v1", "a/b")),
        (f"{GITHUB}//a?version=v2&timeout=90s", (GITHUB, "v2", "a")),
        ("git::https://host.test/a/b/c.git/d", ("https://host.test/a/b/c.git", "", "d")),
        ("git@host.test:org/repo.git//d", ("git@host.test:org/repo.git", "", "d")),
        ("https://host.test/o/p/_git/r/d", ("https://host.test/o/p/_git/r", "", "d")),
        ("file:///srv/repo//d?ref=main", ("file:///srv/repo", "main", "d")),
    ],
)
def test_urls(written, expected):
    assert Repository.parse(written) == Repository(*expected)


def test_remotes_are_fetched_once_and_offline_the_last_copy_serves(project, site, golden):
    project.online()
    site.files |= {"/a.yaml": config_map("web").encode(), "/notes.txt": b"text"}
    files = {"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": config_map("git")}
    url = commit(project.base / "repo", files)
    kustomization = f"""
        namePrefix: one-
        resources:
          - {site.url}/a.yaml
          - {url}//base?ref=main
        configMapGenerator:
          - {{name: notes, files: [{site.url}/notes.txt]}}
    """
    project.write(
        {"Devfile.py": 'k8s_yaml(kustomize("app"))', "app/kustomization.yaml": kustomization}
    )
    expected = project.build("app").objects
    site.requests.clear()
    loop = project.up()
    loop.next("rendered")
    shutil.rmtree(project.base / "repo")
    project.edit("app/kustomization.yaml", "one-", "two-")
    loop.until_rendered("two-git")
    assert sorted(site.requests) == ["/a.yaml", "/notes.txt"]

    project.edit("app/kustomization.yaml", "two-", "one-")
    result = project.render(None, "--offline")
    assert result.objects == expected
    golden("remote-cached", result.err)


def test_a_remote_base_cannot_read_outside_its_repository(project):
    project.write(
        {"private/kustomization.yaml": "resources: [a.yaml]", "private/a.yaml": config_map("a")}
    )
    way_out = "../" * 30 + str(project / "private").lstrip("/")
    url = commit(project.base / "repo", {"kustomization.yaml": f"resources: [{way_out}]"})
    project.write({"app/kustomization.yaml": f"resources: ['{url}']"})
    assert project.render('k8s_yaml(kustomize("app"))').code == 1


def test_a_deleted_branch_is_not_replaced_by_its_last_copy(project):
    files = {"kustomization.yaml": "resources: [a.yaml]", "a.yaml": config_map("git")}
    url = commit(project.base / "repo", files)
    git(project.base / "repo", "branch", "feature")
    project.write({"app/kustomization.yaml": f"resources: ['{url}?ref=feature']"})
    assert project.render('k8s_yaml(kustomize("app"))').names == ["git"]
    git(project.base / "repo", "branch", "-D", "feature")
    assert project.render().codes == ["remote-unreachable"]


def test_a_deleted_file_fails_but_a_server_in_trouble_does_not(project, site):
    project.online()
    site.files["/a.yaml"] = config_map("web").encode()
    project.write({"app/kustomization.yaml": f"resources: ['{site.url}/a.yaml']"})
    assert project.render('k8s_yaml(kustomize("app"))').names == ["web"]
    site.files["/a.yaml"] = lambda handler: handler.send_error(503)
    assert project.render().codes == ["remote-cached"]
    del site.files["/a.yaml"]
    assert project.render().codes == ["remote-unreachable"]
    assert project.render(None, "--offline").codes == ["remote-unreachable"]


def test_a_missing_ref(project):
    url = commit(project.base / "repo", {"kustomization.yaml": "resources: []"})
    project.write({"app/kustomization.yaml": f"resources: ['{url}?ref=v9']"})
    result = project.render('k8s_yaml(kustomize("app"))')
    assert result.codes == ["remote-unreachable"]
    assert "v9" in result.err
