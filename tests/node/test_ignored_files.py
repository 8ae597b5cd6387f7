"""What is left out of an image, against real `docker build`. DEVLOOP_TEST_SEEDS asks for more cases."""

import io
import os
import random
import subprocess
import tarfile

import pytest

from devloop.diagnostics import Problem
from devloop.images.files import BuildReading
from devloop.model.ignore_rules import rules_of
from tests.support.images import declare, in_event_loop, keeping

pytestmark = pytest.mark.node

SEEDS = int(os.environ.get("DEVLOOP_TEST_SEEDS", "25"))
COPY_ALL = 'FROM scratch\nCOPY . /app/\nCMD ["none"]\n'
NAMES = ["a", "b", "ab", "a.pyc", ".env", "src", "a b", "é", "[a]", "a*", "#a", "!a", "a+(b)", "1"]
WILDCARDS = ["*", "*", "**", "**", "?", "a*", "*.pyc", "**.pyc", "a**", "**b", "*.py[c]", ".*"]
ODDITIES = ["[ab]", "[^a]*", "[!a]*", "[a-c]?", r"\[a\]", r"a\*", r"\#a", r"\!a", r"\d", ".", ".."]


@pytest.fixture(params=["buildkit", "classic"])
def builder(request, node, project, monkeypatch):
    if request.param == "buildkit" and docker("buildx", "version", check=False).returncode:
        pytest.skip("this Docker has no buildx")
    monkeypatch.setenv("DOCKER_BUILDKIT", str(int(request.param == "buildkit")))
    monkeypatch.setenv("XDG_CACHE_HOME", project.env["XDG_CACHE_HOME"])
    monkeypatch.chdir(project.root)
    return request.param


def docker(*arguments, check=True):
    done = subprocess.run(["docker", *arguments], capture_output=True)
    assert not (check and done.returncode), done.stderr.decode()
    return done


def contents(image):
    """Each entry under /app, with its mode and its content or target."""
    container = docker("create", image).stdout.decode().strip()
    archive = docker("cp", f"{container}:/app", "-").stdout
    docker("rm", container)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {
            entry.name.removeprefix("app/"): (
                entry.mode,
                tar.extractfile(entry).read() if entry.isfile() else entry.linkname,
            )
            for entry in tar.getmembers()[1:]
        }


def built_by_docker(folder):
    image = docker("build", "--quiet", str(folder)).stdout.decode().strip()
    found = contents(image)
    docker("rmi", image)
    return found


async def built_by_devloop(project, node, arguments):
    images = declare(project, f'docker_build("web", "web", {arguments})')
    async with keeping(project, images, node.destination) as kept:
        return contents(await kept.ready())


def some_files(chance, names, folder="", depth=3):
    for name in chance.sample(names, depth + 2):
        if depth and chance.random() < 0.55:
            yield from some_files(chance, names, f"{folder}{name}/", depth - 1)
        else:
            yield folder + name


def some_line(chance, files, wildcards, may_be_wild):
    """Starts from a real path, so that most lines match something."""
    parts = chance.choice(files).split("/")[: chance.randint(1, 3)]
    is_exception = chance.random() < 0.4
    for position in range(len(parts)):
        if may_be_wild(is_exception) and chance.random() < 0.45:
            parts[position] = chance.choice(wildcards)
    start = chance.choice(["", "", "", "", "/", "./", " ", "//"])
    return "!" * is_exception + start + "/".join(parts) + chance.choice(["", "", "", "/", " "])


def taken_back(root, lines, names):
    """Those that an exception keeps. The classic builder overlooks a later line for their folder."""
    exceptions = [line.lstrip(" /.")[1:] for line in lines if line.lstrip(" /.").startswith("!")]
    kept = rules_of(root, [f"./{line.strip()}" for line in exceptions])
    return {name for name in names if kept(root / name, False)}


@pytest.mark.timeout(120 + 5 * SEEDS)
def test_generated_patterns_and_trees(project, builder):
    # The classic builder does not search an excluded folder for an exception with a wildcard.
    def may_be_wild(is_exception):
        return builder == "buildkit" or not is_exception

    names, wildcards = NAMES, WILDCARDS * 2 + ODDITIES
    if int(docker("version", "--format={{.Client.Version}}").stdout.split(b".")[0]) < 23:
        # An older matcher, which reads `+(` as a regular expression and `**` in another way.
        names = [name for name in names if "+" not in name]
        wildcards = [each for each in wildcards if "**" not in each and "[^" not in each]
    for seed in range(SEEDS):
        chance, root = random.Random(seed), project / f"case{seed}"
        files = list(some_files(chance, names))
        lines = [
            some_line(chance, files, wildcards, may_be_wild) for _ in range(chance.randint(2, 7))
        ]
        # With nothing to copy, the classic builder fails.
        text = chance.choice(["\n", "\r\n"]).join([*lines, "!Dockerfile"])
        project.write({root / name: name for name in files} | {root / "Dockerfile": COPY_ALL})
        (root / ".dockerignore").write_bytes(text.encode(chance.choice(["utf-8", "utf-8-sig"])))
        try:
            [image] = declare(project, f'docker_build("web", "{root.name}")').all
        except Problem:
            assert docker("build", str(root), check=False).returncode, (seed, lines)
            continue
        ours = {str(path.relative_to(root)) for path in BuildReading(image).entries()}
        found = built_by_docker(root)
        # BuildKit lists some files that it then refuses to read. They arrive empty.
        theirs = {name for name in files if name in found and found[name][1]}
        if builder == "classic":
            theirs -= taken_back(root, lines, theirs - ours)
        assert ours.intersection(files) == theirs, (seed, lines)
        assert ours <= found.keys(), (seed, lines)


@pytest.mark.parametrize(
    "line", ["bin\\", "a[", "[a-]", "[]a]", "[z-a]", r"obj\Release", "!", "!/"]
)
def test_docker_refuses_what_devloop_refuses(project, builder, line):
    project.write({"web/Dockerfile": COPY_ALL, "web/.dockerignore": line})
    with pytest.raises(Problem, match="bad-pattern"):
        declare(project, 'docker_build("web", "web")')
    assert docker("build", "web", check=False).returncode


@in_event_loop
async def test_a_filtered_image_is_dockers_own_less_the_filtered_files(project, node, builder):
    files = ["src/run", "src/.env", "src/fixed/a", "src/a.log", "other"]
    project.write({f"web/{name}": name for name in files})
    project.write({"web/Dockerfile": COPY_ALL, "web/.dockerignore": "**/*.log"})
    (project / "web/src/empty").mkdir()
    (project / "web/src/link").symlink_to(".env")
    (project / "web/src/run").chmod(0o751)
    (project / "web/src/fixed").chmod(0o555)
    everything = built_by_docker("web")
    expected = {name: everything[name] for name in everything if name.startswith("src")}
    del expected["src/.env"]
    assert await built_by_devloop(project, node, 'only="src", ignore="**/.env"') == expected
    found = await built_by_devloop(project, node, 'ignore="other"')
    assert found.keys() == everything.keys() - {"other"}


@pytest.mark.parametrize("own", ["b", "# nothing", ""])
@in_event_loop
async def test_a_dockerfiles_own_list_replaces_the_contexts(project, node, builder, own):
    project.write({"web/a": "a", "web/b": "b", "web/Dockerfile": COPY_ALL})
    project.write({"web/.dockerignore": "a", "web/Dockerfile.dockerignore": own})
    found = await built_by_devloop(project, node, "")
    assert found.keys() == {"a", "b", "Dockerfile", "Dockerfile.dockerignore"} - {own}
    if builder == "buildkit":
        assert found.keys() == built_by_docker("web").keys() - {".dockerignore"}
