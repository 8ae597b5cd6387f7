import os
import re
from pathlib import Path

import pytest

from devloop.diagnostics import Diagnostic, Span
from devloop.view.diagnostic_text import diagnostic_lines
from devloop.view.lines import plain
from tests.support.project import Project
from tests.support.samples import APP
from tests.support.servers import Site
from tests.support.terminal import Terminal

GOLDEN = Path(__file__).parent / "golden"
_CHOSEN_BY_EACH_TEST = re.compile(
    r"kubectl|kustomize|helm|docker|.*conda|.*mamba|kind|k3d|minikube"
)


@pytest.fixture(scope="session")
def system_path(tmp_path_factory):
    """The machine's ordinary programs, without those that devloop looks for."""
    folder = tmp_path_factory.mktemp("system")
    for program in (*Path("/usr/bin").iterdir(), *Path("/bin").iterdir()):
        if (
            not _CHOSEN_BY_EACH_TEST.match(program.name)
            and not (folder / program.name).is_symlink()
        ):
            (folder / program.name).symlink_to(program)
    return folder


@pytest.fixture
def project(tmp_path, system_path):
    project = Project(tmp_path.resolve(), system_path)
    yield project
    for loop in project.loops:
        if loop.process.poll() is None:
            assert loop.stop() == 130
        assert not loop.seen("diagnostic", code="internal-error"), loop.transcript


@pytest.fixture
def app(project):
    project.write(APP)
    return project


@pytest.fixture
def site():
    site = Site()
    yield site
    site.close()


@pytest.fixture
def terminal(project):
    opened = []

    def start(*arguments):
        opened.append(Terminal(project, arguments))
        return opened[-1]

    yield start
    for each in opened:
        each.close()


def as_text(diagnostic):
    """A Diagnostic, or its JSON event, as the terminal shows it."""
    if isinstance(diagnostic, dict):
        places = [place for place in (diagnostic, *diagnostic["related"]) if "line" in place]
        spans = [
            Span(
                Path(p["path"]),
                p["line"],
                p["column"],
                p["width"],
                p["label"],
                "\n" * (p["line"] - 1) + p["text"],
            )
            for p in places
        ]
        fields = {"help": diagnostic["help"], "notes": diagnostic["notes"], "related": tuple(spans)}
        diagnostic = Diagnostic(diagnostic["code"], diagnostic["message"], **fields)
    return "".join(plain(line) + "\n" for line in diagnostic_lines(diagnostic))


@pytest.fixture
def golden(project):
    """Compare diagnostics with golden/NAME.txt, where NAME starts with the code.

    Run with UPDATE_GOLDEN=1 to rewrite the files, and review them like code.
    """

    def check(name, text):
        code = name.partition(".")[0]
        if not isinstance(text, str):
            text = as_text(text)
        text = text.replace(str(project.base), "/tmp").replace(
            os.path.relpath(project.base), "/tmp"
        )
        text = re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:PORT", text)
        text = re.sub(r"(linux|darwin)([_/])(amd64|arm64)", r"OS\2ARCH", text)
        text = re.sub(r"\[Errno \d+\] ", "", text)
        blocks = re.findall(rf"(?ms)^\w+\[{code}\].*?= help: [^\n]*\n", text)
        assert blocks, text
        if os.environ.get("UPDATE_GOLDEN"):
            (GOLDEN / f"{name}.txt").write_text(blocks[0])
        assert blocks[0] == (GOLDEN / f"{name}.txt").read_text()

    return check
