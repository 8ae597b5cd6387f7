"""devloop explain"""

import textwrap

from devloop.cli.invocation import Invocation, UsageError
from devloop.diagnostics import Diagnostic, nearest
from devloop.diagnostics.catalogue import catalogue
from devloop.view.diagnostic_text import COLOURS


def run(invocation: Invocation) -> int:
    entries, given = catalogue(), invocation.arguments.code
    if given is None:
        invocation.result.print(
            [(f"{code:<22}", "bold"), (entry.text.partition(". ")[0].rstrip("."), "")]
            for code, entry in sorted(entries.items())
        )
        return 0
    code = given.rstrip("]:").rpartition("[")[2]
    if code not in entries:
        guess = nearest(code, entries)
        fix = f"did you mean `{guess}`?" if guess else "`devloop explain` lists them all"
        raise UsageError(Diagnostic("usage", f"there is no diagnostic `{code}`", help=fix))
    entry = entries[code]
    title = [(f"{entry.severity}[{code}]", f"bold {COLOURS[entry.severity]}")]
    invocation.result.print([title, *([(line, "")] for line in textwrap.wrap(entry.text, 78))])
    return 0
