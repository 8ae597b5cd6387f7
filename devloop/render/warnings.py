"""What is worth saying about a render that succeeded."""

import re

from devloop.diagnostics import Diagnostic, Span
from devloop.render.failures.message import without_values
from devloop.render.scan.tree import Reference, Tree, despite_resources

_DEPRECATED = re.compile(r"# Warning: '(\w+)' is deprecated\. Please use '(\w+)' instead.*\n?")
_TIMESTAMP = re.compile(r"^\d{4}/\d\d/\d\d [\d:]{8} ", re.MULTILINE)


def without_deprecations(stderr: str) -> str:
    return _DEPRECATED.sub("", stderr).strip()


def from_stderr(tree: Tree, stderr: str, call: Span) -> list[Diagnostic]:
    found = []
    for field, successor in dict(_DEPRECATED.findall(stderr)).items():
        local = (k for k in tree.kustomizations.values() if not k.is_remote)
        if spans := [place.key_span() for k in local for place in k.select(field)]:
            found.append(
                Diagnostic(
                    "deprecated-field",
                    f"`{field}` is deprecated",
                    spans[0],
                    related=tuple(spans[1:]),
                    help=f"use `{successor}`; `kustomize edit fix` converts the file",
                )
            )
    if rest := _TIMESTAMP.sub("", without_deprecations(stderr)):
        lines = tuple(dict.fromkeys(without_values(rest).splitlines()))[:10]
        fix = "the render succeeded; check whether this matters"
        found.append(Diagnostic("renderer-warning", "kustomize warns", call, notes=lines, help=fix))
    return found


def joined_entry(reference: Reference) -> Span | None:
    """The second of two list entries that a stray space has made one."""
    if " - " not in reference.written:
        return None
    start = reference.place.span()
    if reference.written in start.text:
        return None
    lines = enumerate(start.source.split("\n")[start.line :], start.line + 1)
    number = next((n for n, text in lines if text.lstrip().startswith("- ")), start.line)
    return Span(start.path, number, source=start.source)


@despite_resources
def joined_entries(tree: Tree) -> list[Diagnostic]:
    return [
        Diagnostic(
            "joined-entries",
            f"a stray space joins this entry to the one above, so `{first}` is left out",
            span,
            notes=(f"kustomize reads them as the one path `{reference.written}`",),
            help="line the two dashes up",
        )
        for reference in tree.references()
        if (span := joined_entry(reference)) and (first := reference.written.partition(" - ")[0])
    ]
