"""A plugin's writes beside itself are told from the user's saves by evidence."""

import pytest

from devloop.diagnostics.call_site import CallSite
from devloop.process import Cancelled
from devloop.render.source import Call, FileSource
from devloop.watch import own_writes
from tests.support.project import PATIENCE, eventually
from tests.support.samples import config_map


def with_plugin(project, script):
    function = 'config.kubernetes.io/function: "exec: {path: ./generate}"'
    flags = ["--enable-alpha-plugins", "--enable-exec"]
    project.write(
        {
            "Devfile.py": f'k8s_yaml(kustomize("app", flags={flags}))',
            "app/kustomization.yaml": "generators: [plugin.yaml]",
            "app/plugin.yaml": config_map("plugin", extra=f"  annotations:\n    {function}\n"),
            "app/generate": f"#!/bin/sh\ncat > /dev/null\ncat data.yaml\n{script}\n",
            "app/data.yaml": config_map("save-0"),
            "app/runs.log": "",
        }
    )
    (project / "app/generate").chmod(0o755)


def test_a_plugin_that_writes_beside_itself_comes_to_rest_and_is_named(project, golden):
    with_plugin(project, "echo $$ >> runs.log")
    result = project.render()
    assert result.names == ["save-0"]
    golden("own-writes.plugin", result.err)


def test_a_save_in_each_of_several_runs_is_not_dropped(project):
    # Each run moves the next of these into place, after it has read the last.
    with_plugin(project, 'for f in ../saves/*; do [ ! -e "$f" ] || mv "$f" data.yaml; break; done')
    project.write({f"saves/{n}": config_map(f"save-{n}") for n in (1, 2, 3, 4)})
    result = project.render()
    assert (result.names, result.codes) == (["save-4"], [])


class Scribbler(FileSource):
    """Reads a file, and writes it in each run."""

    in_background = True

    def __init__(self, path):
        super().__init__(
            Call(CallSite(compile("", "Devfile.py", "exec"), 0, ""), path.parent, {}), path
        )
        self.evidence, self.runs = own_writes.OwnWrites(), 0

    def produce(self, attempt):
        attempt.own_writes = self.evidence
        output = super().produce(attempt)
        self.path.write_text(config_map(f"run-{self.runs}"))
        self.runs += 1
        return output


def test_cancelling_ends_a_hold(project, monkeypatch):
    monkeypatch.setattr(own_writes, "_SHORTEST_HOLD", 600)
    monkeypatch.setattr(own_writes, "_LONGEST_HOLD", 600)
    project.write({"a.yaml": config_map("a")})
    source = Scribbler(project / "a.yaml")
    source.start()
    eventually(lambda: source.runs == 2)
    source.cancel()
    with pytest.raises(Cancelled):
        source.future.result(PATIENCE)


def test_two_calls_that_share_such_a_plugin_come_to_rest(project):
    with_plugin(project, "echo $$ >> runs.log")
    call = (project / "Devfile.py").read_text()
    project.write(
        {
            "Devfile.py": "\n".join(call.replace('"app"', f'"{name}"') for name in "ab"),
            **{f"{n}/kustomization.yaml": f"resources: [../app]\nnamePrefix: {n}-" for n in "ab"},
        }
    )
    assert project.render().names == ["a-save-0", "b-save-0"]
