"""Choosing the explanation for a failed build."""

import re
from dataclasses import replace

from devloop.diagnostics import Diagnostic, Span
from devloop.process import Finished
from devloop.render.choosing import bug_diagnostic
from devloop.render.failures import (
    content,
    fields,
    files,
    generators,
    objects,
    patches,
    programs,
    replacements,
)
from devloop.render.failures.failure import Failure
from devloop.render.failures.message import unwrap, without_values
from devloop.render.scan.secrets import learn_secrets
from devloop.render.scan.tree import Tree
from devloop.render.warnings import without_deprecations
from devloop.toolchain.announce import install_command, mismatch
from devloop.toolchain.choice import Choice

_RULES = [
    *programs.rules,
    *files.rules,
    *fields.rules,
    *generators.rules,
    *patches.rules,
    *replacements.rules,
    *objects.rules,
    *content.rules,
]
_SIGN_OF_WRONG_VERSION = re.compile(
    r"unknown (field|flag|shorthand)|cannot unmarshal|must be a file|unable to parse SM"
)
_SIGN_OF_BUG = re.compile(r"^panic|unsupported type|unknown anchor|unknown shorthand flag")
_MOST_LINES = 8


def explain(
    tree: Tree, choice: Choice, flags: tuple[str, ...], finished: Finished, call: Span
) -> Diagnostic:
    assert choice.chosen
    learn_secrets(tree)
    stderr = without_deprecations(finished.stderr)
    cause, folder = unwrap(stderr)
    innermost = tree.kustomizations.get(folder, tree.top) if folder else tree.top
    failure = Failure(tree, choice, flags, stderr, cause, innermost)

    bugs = [need for need in choice.chosen.unmet if need.kind == "bug"]
    wrong_version = len(bugs) < len(choice.chosen.unmet)
    if bugs and _SIGN_OF_BUG.search(cause):
        return bug_diagnostic(choice, bugs[0])
    found = None if wrong_version and _SIGN_OF_WRONG_VERSION.search(cause) else _by_rule(failure)
    if found is None and wrong_version:
        return mismatch(choice, call)
    found = found or _unrecognised(failure, finished)
    if choice.chosen.source != "kubectl":
        return found
    found = found.noting(f"this was a fallback: it ran on {choice.binary}")
    if "tools install" in found.help:
        return found
    return found.noting(f"if these files build elsewhere, {install_command(choice)}")


def _by_rule(failure: Failure) -> Diagnostic | None:
    for pattern, rule in _RULES:
        match = re.search(pattern, failure.cause, re.DOTALL)
        found: Diagnostic | None = rule(failure, match) if match else None
        if found:
            return found
    return None


def _unrecognised(failure: Failure, finished: Finished) -> Diagnostic:
    first, *rest = without_values(failure.cause).splitlines() or [f"it {finished.ending}"]
    top = failure.innermost.top
    found = Diagnostic(
        "render-failed",
        f"kustomize failed: {first[:500]}",
        top.span("while building this") if top else None,
        notes=tuple(line[:500] for line in rest[:_MOST_LINES]),
        help="correct this kustomization or one of the files that it names",
    )
    if finished.code < 0:
        fix = "the machine may be out of memory; press r or save again to retry"
        return replace(found, message=f"kustomize {finished.ending}", span=None, help=fix)
    return found
