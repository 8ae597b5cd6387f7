"""Ignore rules without Docker. tests/node holds them to the real thing."""

import asyncio
import functools
import itertools
import os
import random
import tempfile
from pathlib import Path

import pytest

from devloop.images.context import copied_context
from devloop.images.files import BuildReading
from devloop.images.sync import sync_for
from devloop.model.ignore_rules import rules_in_file
from devloop.model.settings import Settings
from tests.support.images import declare

BASE = Path("/my [odd] project")


def rules(text):
    return rules_in_file(BASE / ".dockerignore", text.encode(), BASE, confined=True)


@pytest.mark.parametrize(
    ("text", "left_out", "kept"),
    [
        ("*\n!src/api", "src/.env src/web/a other", "src/api/a/b"),
        ("src/*", "src/a/b/c", "src srcs/a"),
        ("**.pyc", "a.pyc a/b.pyc a.pyc/b", "a.py"),
        ("**.py[c]", ".pyc a/.pyc", "a.pyc"),
        ("a**", "a ab a/b", "b/a"),
        ("a/**/z", "a/z a/b/c/z", "a/bz z"),
        ("[!a]", "! a", "b"),
        ("[^a-c]\n[[:digit:]]x", "d 1x", "b ax"),
        ("\\[id\\]\n\\#a\n\\!b", "[id] #a !b", "i"),
        ("a+(b).{1}|*", "a+(b).{1}|c", "aab.1 c"),
        ("\ufeffa\r\nb \r\n#c\r\n #d", "a b #d", "#c c"),
        ("//a/./b/../c/\n../d\n.\n/", "a/c", "a/b d"),
        ("a\n!  a/b", "a/c", "a/b"),
        ("a/b\n!a", "a/b", "a/c"),
        ("a\n!a/b\na", "a/b", "b"),
        (f"{BASE.name}\n/my*/a", "my/a", "a"),
    ],
)
def test_patterns(text, left_out, kept):
    names = [*left_out.split(), *kept.split()]
    assert [name for name in names if rules(text)(BASE / name, False)] == left_out.split()


@pytest.mark.parametrize(
    ("text", "pruned", "searched"),
    [
        ("*\n!src/api", "node_modules src/web srcs", "src src/api"),
        ("*\n!*.go\n!cmd/*/main.go", "vendor cmd/a/b", "cmd cmd/a"),
        ("*\n!**/*.go\n**/node_modules", "node_modules a/node_modules", "a a/b"),
    ],
)
def test_a_walk_skips_what_can_hold_nothing_kept(text, pruned, searched):
    names = [*pruned.split(), *searched.split()]
    assert [name for name in names if rules(text)(BASE / name, True)] == pruned.split()


def test_a_skipped_folder_never_holds_a_kept_file():
    chance = random.Random(0)
    words = ["a", "b", "ab", "*", "**", "a**", "**b", "?", "a[^x]b", "[a]*"]
    paths = [BASE.joinpath(*parts) for parts in itertools.product(["a", "b", "ab"], repeat=3)]
    for _ in range(500):
        lines = [
            chance.choice(["", "!"]) + "/".join(chance.choices(words, k=chance.randint(1, 3)))
            for _ in range(4)
        ]
        ignores = rules("\n".join(lines))
        for path in paths:
            if any(ignores(folder, True) for folder in path.parents):
                assert ignores(path, False), (lines, path)


@pytest.mark.parametrize(
    ("files", "call", "place"),
    [
        ({".dockerignore": "a\nbin\\\n"}, 'docker_build("web", ".")', ".dockerignore:2"),
        (
            {"Dockerfile.dockerignore": "[a-]"},
            'docker_build("web", ".")',
            "Dockerfile.dockerignore:1",
        ),
        ({".dockerignore": "[z-a]"}, 'custom_build("web", "x", ["."])', ".dockerignore:1"),
        ({".tiltignore": "!"}, "pass", ".tiltignore:1"),
        ({}, 'docker_build("web", ".", ignore="a[")', "Devfile.py:1"),
        ({}, 'watch_settings(ignore=["obj\\\\Release"])', "Devfile.py:1"),
        ({}, 'local_resource("a", "true", ignore="[[:a:]]")', "Devfile.py:1"),
    ],
)
def test_a_bad_pattern_is_shown_in_its_place(project, golden, files, call, place):
    project.write({"Dockerfile": "FROM scratch", **files})
    result = project.render(call)
    assert (result.code, result.codes) == (1, ["bad-pattern"])
    assert f" {place}:" in result.err
    if place == ".dockerignore:2":
        golden("bad-pattern", result.err)


def files_of(project, image):
    return [str(p.relative_to(project.root)) for p in BuildReading(image).entries() if p.is_file()]


def test_only_takes_literal_paths(project):
    project.write(dict.fromkeys(["Dockerfile", "app/[id]/a", "app/i/a", "app/.env", "#b"], ""))
    [image] = declare(project, 'docker_build("web", ".", only=["./app/[id]/", "#b"])').all
    assert files_of(project, image) == ["#b", "app/[id]/a"]


def test_a_build_heeds_a_line_that_is_not_loaded_yet(project):
    project.write(dict.fromkeys(["Dockerfile", "src/a", "src/.env"], ""))
    [image] = declare(project, 'docker_build("web", ".", only="src")').all
    project.write({"Dockerfile.dockerignore": "**/.env"})
    assert files_of(project, image) == ["src/a"]


def test_the_file_of_the_render_is_left_out(project, monkeypatch):
    with_output = functools.partial(Settings, output=project / "web/#out")
    monkeypatch.setattr("tests.support.images.Settings", with_output)
    project.write(dict.fromkeys(["web/Dockerfile", "web/#out", "web/.devloop-1.tmp"], ""))
    [image] = declare(project, 'docker_build("web", "web")').all
    assert image.build.is_filtered
    assert files_of(project, image) == ["web/Dockerfile"]


@pytest.mark.parametrize(("local", "synced"), [(".", False), ("lib", True)])
def test_a_bases_files_are_synced_only_where_named(project, local, synced):
    project.write({"Dockerfile": "FROM base"})
    devfile = f'docker_build("web", ".", only="web", live_update=[sync("{local}", "/app")])'
    [image] = declare(project, devfile).all
    assert bool(sync_for(image.live_update, project / "lib/a")) == synced


def test_a_cancelled_copy_leaves_nothing_behind(project, monkeypatch):
    project.write({f"web/{number}": "" for number in range(2000)})
    monkeypatch.setattr(tempfile, "tempdir", project.env["TMPDIR"])

    async def build():
        async with copied_context(project / "web", (project / "web").iterdir):
            await asyncio.Event().wait()

    async def cancel():
        task = asyncio.create_task(build())
        while not os.listdir(tempfile.tempdir):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert os.listdir(tempfile.tempdir) == []

    asyncio.run(cancel())
