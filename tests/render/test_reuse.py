"""A new load of the Devfile takes over the result of a call only if it would be the same."""

import pytest

from devloop.devfile.load import Load
from devloop.devfile.session import Session
from devloop.model.settings import Settings
from tests.support.binaries import binary

DEVFILE = "kustomize('app', '{}')"


@pytest.fixture
def load(app, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", app.env["XDG_CACHE_HOME"])
    app.write({"Devfile.py": DEVFILE.format(binary("kustomize"))})
    session = Session(Settings(app / "Devfile.py", offline=True), lambda event: None)

    def run():
        started = Load(session)
        assert started.outcome().config
        return started

    return run


def output(load):
    return load.sources[0].output()


def test_an_unchanged_call_is_taken_over_and_still_watched(app, load):
    first, second = load(), load()
    assert output(first) is output(second)
    app.edit("app/web.yaml", "web:1", "web:2")
    assert second.refresh(second.changed())
    assert "web:2" in output(second).file.text


def test_a_changed_file_or_call_is_rendered_again(app, load):
    load()
    app.edit("app/web.yaml", "web:1", "web:2")
    edited = output(load())
    assert "web:2" in edited.file.text
    app.write({"Devfile.py": DEVFILE.format(binary("kustomize-5.4.3"))})
    assert "5.4.3" in str(load().sources[0].attempt.choice.binary)


def test_a_change_that_was_not_noticed_before_a_render_is_in_its_result(app, load):
    loaded = load()
    app.edit("app/web.yaml", "web:1", "web:2")
    changed = loaded.changed()
    app.write({"app/kustomization.yaml": "namePrefix: late-\nresources: [web.yaml]"})
    assert loaded.refresh(changed)
    assert "late-web" in output(loaded).file.text
