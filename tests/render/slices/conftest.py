import os

import pytest

from devloop.devfile.load import Load
from devloop.devfile.session import Session
from devloop.manifests.objects import join
from devloop.model.settings import Settings
from devloop.process import Scope
from devloop.render.build import Build
from devloop.render.slices import cost, slicer


class Renderer:
    """One session in this process, which notes whether each build was of a slice or the whole."""

    def __init__(self, project, root, builds):
        project.write({"Devfile.py": f'k8s_yaml(kustomize("{root}"))'})
        self.project, self.root, self.builds = project, root, builds
        self.session = Session(Settings(project / "Devfile.py"), lambda event: None)
        self.retractions = []
        self.session.renderer.on_retraction = lambda: self.retractions.append(root)

    def render(self):
        """The output, or None for a failure."""
        self.builds.clear()
        config = Load(self.session).outcome().config
        return config and join(config.manifests)

    def agrees(self):
        fresh = self.project.build(self.root)
        return self.render() == (None if fresh.code else fresh.out)

    def rest(self):
        self.builds.clear()
        self.session.renderer.use_idle_time(Scope())

    @property
    def sliced(self):
        return set(self.builds) == {"slice"}


@pytest.fixture
def renderer(project, monkeypatch):
    """Starts a session on a root."""
    builds, run_kustomize = [], Build.run_kustomize

    def noting(build, *arguments, **options):
        builds.append("slice" if build.dropped else "whole")
        return run_kustomize(build, *arguments, **options)

    monkeypatch.setattr(Build, "run_kustomize", noting)
    for name in ("PATH", "HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "DEVLOOP_OFFLINE"):
        monkeypatch.setitem(os.environ, name, project.env[name])
    return lambda root: Renderer(project, root, builds)


@pytest.fixture
def any_size(monkeypatch):
    """Slice even the smallest tree."""
    monkeypatch.setattr(cost, "LEAST_SAVING", 0.1)
    monkeypatch.setattr(cost, "_LARGEST_SHARE", 1)
    monkeypatch.setattr(slicer, "LEAST_SAVING", 0.1)
