import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from devloop.render import cache as module
from devloop.render import disk
from devloop.render.cache import Built, Cache, Mark, StoredBasis
from tests.support.binaries import binary
from tests.support.samples import config_map


def entries(project):
    return sorted((project.base / "cache/devloop/renders").glob("*"))


def output(size=100):
    return Built(b"x" * size, "a warning\n")


@pytest.fixture
def cache(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", project.env["XDG_CACHE_HOME"])
    return Cache(enabled=True)


def test_a_second_run_builds_nothing_even_if_files_were_touched(app):
    builds = app.wrap_kustomize()
    first = app.render()
    (app / "app/web.yaml").touch()
    assert app.render().out == first.out == app.build("app").out
    assert builds() == 1


def test_content_counts_where_size_and_time_are_the_same(app):
    app.render()
    before = (app / "app/web.yaml").stat()
    app.edit("app/web.yaml", "web:1", "web:2")
    os.utime(app / "app/web.yaml", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "web:2" in app.render().out


def test_absent_files_are_in_the_key(app):
    assert app.render().code == 0
    app.write({"app/kustomization.yml": "resources: [web.yaml]"})
    assert app.render().code == 1


def test_the_binary_and_the_flags_are_in_the_key(app):
    builds = app.wrap_kustomize()
    app.render()
    app.wrap_kustomize("true another binary")
    app.render()
    flagged = app.render('k8s_yaml(kustomize("app", flags=["--enable-managedby-label"]))')
    assert "managed-by" in flagged.out
    assert builds() == 3


def test_no_cache_neither_reads_nor_writes(app):
    builds = app.wrap_kustomize()
    app.render(None, "--no-cache")
    assert not entries(app)
    app.render()
    app.render(None, "--no-cache")
    assert builds() == 3


def test_a_file_changed_during_a_render_does_not_poison_it(app):
    original = (app / "app/web.yaml").read_text()
    app.write({"next.yaml": original.replace("web:1", "web:2")})
    app.wrap_kustomize("[ ! -e next.yaml ] || mv next.yaml app/web.yaml")
    assert "web:2" in app.render().out
    app.write({"app/web.yaml": original})
    assert "web:1" in app.render().out


def test_entries_are_private(app):
    app.render()
    (entry,) = entries(app)
    assert (entry.stat().st_mode & 0o777, entry.parent.stat().st_mode & 0o777) == (0o600, 0o700)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"web", b"bad")]
)
def test_a_damaged_entry_is_built_again_and_replaced(app, damage):
    builds = app.wrap_kustomize()
    first = app.render()
    (entry,) = entries(app)
    entry.write_bytes(damage(entry.read_bytes()))
    assert app.render().out == app.render().out == first.out
    assert builds() == 2


@pytest.mark.parametrize("block", [lambda path: path.mkdir(0o500), lambda path: path.touch()])
def test_a_cache_that_cannot_be_written_only_costs_time(app, block):
    block(app.base / "cache")
    result = app.render()
    assert (result.out, result.err) == (app.build("app").out, "")


def test_processes_side_by_side(app):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: app.render().out, range(3)))
    assert {*results, app.render().out} == {app.build("app").out}
    assert len(entries(app)) == 1


def test_a_plugins_output_is_neither_stored_nor_reused(app):
    function = 'config.kubernetes.io/function: "exec: {path: ./generate}"'
    flags = ["--enable-alpha-plugins", "--enable-exec"]
    app.write(
        {
            "Devfile.py": f'k8s_yaml(kustomize("app", flags={flags}))',
            "app/kustomization.yaml": "generators: [plugin.yaml]",
            "app/plugin.yaml": config_map("plugin", extra=f"  annotations:\n    {function}\n"),
            "app/generate": f"#!/bin/sh\ncat > /dev/null; cat {app.base}/secret.yaml\n",
        }
    )
    (app / "app/generate").chmod(0o755)
    for name in ("first", "second"):
        (app.base / "secret.yaml").write_text(config_map(name))
        assert app.render().names == [name]
    assert not entries(app)


def test_what_an_old_kustomize_reads_from_the_environment_is_not_reused(app):
    app.use()
    app.script("kubectl", f'exec "{binary("kubectl-1.25.3")}" "$@"')
    generator = "configMapGenerator: [{name: settings, envs: [settings.env]}]"
    app.write({"app/kustomization.yaml": generator, "app/settings.env": "COLOUR\n"})
    for colour in ("red", "blue"):
        app.env["COLOUR"] = colour
        assert app.render().objects[0]["data"] == {"COLOUR": colour}
    assert not entries(app)


def test_the_disk_keeps_what_was_used_last(project, cache, monkeypatch):
    monkeypatch.setattr(disk, "MOST_BYTES", 400)
    for age, key in enumerate("abc"):
        cache.store_output(key, output())
        os.utime(entries(project)[-1], (time.time() - 100 + age,) * 2)
    assert cache.stored_output("a") == output()
    cache.store_output("d", output())
    assert [entry.name for entry in entries(project)] == ["a", "c", "d"]


def test_entries_expire(project, cache):
    cache.store_output("old", output())
    os.utime(entries(project)[0], (time.time() - disk.MOST_SECONDS - 1,) * 2)
    assert cache.stored_output("old") is None
    Cache(enabled=True).store_output("new", output())
    assert [entry.name for entry in entries(project)] == ["new"]


def test_each_kind_of_entry_comes_back_as_it_was_stored(project, cache):
    basis = StoredBasis("build", "output", {"a": "1"}, {project / "a": b"\xff\n"})
    cache.store_basis("key", basis)
    cache.store_mark(Mark.NEVER_SLICE, "key")
    later = Cache(enabled=True)
    assert later.stored_basis("key") == basis
    assert [mark for mark in Mark if later.has_mark(mark, "key")] == [Mark.NEVER_SLICE]
    assert later.stored_output("key") is None


def test_memory_is_bounded(cache, monkeypatch):
    monkeypatch.setattr(module, "MEMORY_BYTES", 250)
    for key in "abac":
        cache.remember_output(key, output())
    assert [key for key in "abc" if cache.output(key, from_disk=False)] == ["a", "c"]
