import os
import re
import sys
from pathlib import Path

import devloop
from devloop.diagnostics.catalogue import catalogue

ROOT = Path(__file__).parents[2]
PAGE_HEAD = """# Diagnostics

Every problem has a stable code. `devloop explain CODE` prints the same text as this page.
"""


def test_the_codes_in_the_source_are_those_of_the_catalogue():
    source = "".join(path.read_text() for path in Path(devloop.__file__).parent.rglob("*.py"))
    used = set(re.findall(r'(?:Diagnostic\(\s*|code=)"([\w-]+)"', source))
    assert used <= catalogue().keys()
    assert all(f'"{code}"' in source for code in catalogue())


def test_each_code_has_a_golden_file():
    golden = {path.name.partition(".")[0] for path in (ROOT / "tests/golden").iterdir()}
    assert golden == catalogue().keys()


def test_the_docs_page_comes_from_the_catalogue():
    page, family = PAGE_HEAD, None
    for code, entry in catalogue().items():
        if entry.family != family:
            family = entry.family
            page += f"\n## {family}\n\n| Code | Severity | Meaning |\n|---|---|---|\n"
        page += f"| `{code}` | {entry.severity} | {entry.text} |\n"
    if os.environ.get("UPDATE_GOLDEN"):
        (ROOT / "docs/diagnostics.md").write_text(page)
    assert (ROOT / "docs/diagnostics.md").read_text() == page


def test_explain(project, golden):
    assert "no standalone kustomize" in " ".join(
        project.run("explain", "kubectl-fallback").out.split()
    )
    result = project.run("explain", "kubectl-falback")
    assert result.code == 2
    golden("usage", result.err)


def test_a_bug_of_ours_exits_3_with_a_log(app, golden):
    broken = "from devloop.cli import main, render; render.load_once = None; main.main()"
    result = app.call(sys.executable, "-c", broken, "render")
    assert result.code == 3
    assert "Traceback" in (app.base / "cache/devloop/last-crash.log").read_text()
    golden("internal-error", result.err)
