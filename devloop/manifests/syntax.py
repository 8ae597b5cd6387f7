"""The YAML parser's complaint, as the slip that a person made."""

import re
from dataclasses import replace
from pathlib import Path

from devloop.diagnostics import Diagnostic, Span, relative
from devloop.manifests.reader import YamlError

_LOOKS_LIKE_A_SPACE = re.compile("[\\u00a0\\u2000-\\u200b\\u202f\\u3000]")
_CONFLICT_MARKER = re.compile(r"^<{7} ", re.MULTILINE)


def explain_syntax(error: YamlError, path: Path, text: str) -> Diagnostic:
    span = Span(path, error.line, error.column, 1, source=text)
    if error.over_limit:
        return Diagnostic(
            "yaml-limit",
            f"{relative(path)} is refused: {error.problem}",
            span,
            help="no cluster would accept it either; simplify or split the file",
        )
    opened = Span(path, *error.opened, 1, source=text) if error.opened else None
    span, problem, fix = _slip(error, span, opened)
    return Diagnostic(
        "yaml-syntax", f"{relative(path)} is not valid YAML: {problem}", span, help=fix
    )


def _slip(error: YamlError, span: Span, opened: Span | None) -> tuple[Span, str, str]:
    problem, line = error.problem, span.text
    if marker := _CONFLICT_MARKER.search(span.source):
        at = Span(span.path, span.source.count("\n", 0, marker.start()) + 1, source=span.source)
        return at, "it holds a merge conflict", "resolve the conflict and remove its markers"
    if "is not valid UTF" in problem:
        return span, problem, "save the file as UTF-8"
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return span, "a tab indents this line", "indent with spaces"
    for suspect in filter(None, (span, opened, replace(span, line=span.line - 1))):
        if odd := _LOOKS_LIKE_A_SPACE.search(suspect.text):
            at = Span(span.path, suspect.line, odd.start() + 1, 1, source=span.source)
            return at, f"U+{ord(odd[0]):04X} only looks like a space", "type an ordinary space"
    if line.startswith("```"):
        return span, "a Markdown fence was pasted with it", "remove the lines of backticks"
    if "{{" in line:
        return span, "`{{ }}` is a template, not YAML", "quote the value, or render it with helm()"
    if opened and "quoted scalar" in error.context and "escape" not in problem:
        return opened, "this quote is never closed", "add the closing quote"
    if opened and "flow" in error.context and "expected ','" in problem:
        return opened, "this bracket is never closed", "add the closing bracket or a missing comma"
    if opened and "expected ':'" in problem:
        return opened, "this line has no `: `", "write `key: value`, with a space after the colon"
    if "mapping values are not allowed" in problem:
        return _misplaced_colon(span)
    if "block" in error.context or "block sequence entries" in problem:
        return span, "this line does not line up with its neighbours", "fix its indentation"
    if "cannot start any token" in problem or "alphabetic or numeric" in problem:
        return opened or span, "a value cannot start with this character", "quote the value"
    if "anchor" in problem:
        return span, problem, "define the anchor above, in the same document, or quote the value"
    return span, f"{problem} {error.context}".strip(), "correct the YAML here"


def _misplaced_colon(span: Span) -> tuple[Span, str, str]:
    if ": " in span.text[: span.column - 1]:
        return span, "an unquoted value holds `: `", "quote the value"
    lines = span.source.split("\n")
    for number in range(span.line - 1, 0, -1):
        previous = lines[number - 1].partition(" #")[0].strip()
        if not previous or previous.startswith("#"):
            continue
        if ": " not in previous and not previous.endswith(":"):
            at = Span(span.path, number, source=span.source)
            return at, "this line has no `: `", "write `key: value`, with a space after the colon"
        break
    return span, "this key is indented under a line that has a value", "fix its indentation"
