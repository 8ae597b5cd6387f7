"""The first release, run from the repository's own history."""

import subprocess
import sys
from pathlib import Path

from tests.support.binaries import system_program, unavailable

COMMIT = "beab3e0"
ROOT = Path(__file__).parents[2]


def released(project, *arguments, cwd=None):
    """Its dependencies are among those of the tests."""
    folder = project.base / "released"
    if not folder.exists():
        archive = subprocess.run(
            [system_program("git"), "archive", COMMIT, "devloop"], cwd=ROOT, capture_output=True
        )
        if archive.returncode:
            unavailable(f"this clone has no commit {COMMIT}")
        folder.mkdir()
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    main = (
        f"import sys; sys.path.insert(0, {str(folder)!r}); import devloop.cli.main as cli\n"
        f"assert cli.__file__.startswith({str(folder)!r}); cli.main()"
    )
    return project.call(sys.executable, "-c", main, *arguments, stdin="", cwd=cwd)
