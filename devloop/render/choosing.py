"""Choosing a renderer with the tree's own needs taken into account."""

import re
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from devloop.diagnostics import Diagnostic, Problem
from devloop.render.scan.tree import Tree
from devloop.render.source import Attempt, Call
from devloop.render.versions.needs import bug_needs, differences, field_needs, floor
from devloop.toolchain import releases
from devloop.toolchain.announce import announcements, install_command, mismatch
from devloop.toolchain.binary import Binary
from devloop.toolchain.choice import Choice, Need, Request
from devloop.toolchain.toolbox import Toolbox
from devloop.toolchain.versions import Range

_KNOWS_HELM_4 = Range(">=5.8.1")


def choose(request: Request, call: Call, attempt: Attempt, toolbox: Toolbox) -> Choice:
    choice = attempt.choice = toolbox.choose(request, attempt.scope, call.env)
    attempt.inputs.add_programs(choice.looked_at)
    return choice


def announce(choice: Choice, call: Call, attempt: Attempt, toolbox: Toolbox) -> None:
    if not choice.binary:
        raise Problem(mismatch(choice, call.site.span()))
    attempt.notes += announcements(choice, toolbox, call.site.span())


def choose_kustomize(
    tree: Tree,
    request: Request,
    flags: tuple[str, ...],
    call: Call,
    attempt: Attempt,
    toolbox: Toolbox,
) -> Choice:
    """Raises Problem if there is no binary worth trying."""
    needs = [*request.needs, *field_needs(tree)]
    while True:
        choice = choose(replace(request, needs=tuple(needs)), call, attempt, toolbox)
        # Bugs are looked for only in a binary that would otherwise win: it takes a deeper read.
        bugs = []
        if binary := choice.binary:
            bugs = bug_needs(tree, binary) + _helm_need(tree, binary, flags, call, attempt, toolbox)
        if all(bug in needs for bug in bugs):
            break
        needs += [bug for bug in bugs if bug not in needs]
    try:
        announce(choice, call, attempt, toolbox)
    except Problem as problem:
        raise Problem(_with_effects(problem.diagnostic, tree, choice)) from None
    return choice


def version_notes(choice: Choice) -> list[Diagnostic]:
    """Trouble with versions that did not stop the render."""
    assert choice.chosen and choice.binary
    found = [
        replace(bug_diagnostic(choice, need), code="renderer-risk")
        for need in choice.chosen.unmet
        if need.kind == "bug"
    ]
    lowest = floor([need for need in choice.request.needs if need.kind == "field"])
    for need in choice.request.needs:
        if need.what == "min_version" and lowest and lowest[0] > need.versions.named[0]:
            version, reason = lowest
            where = reason.where()
            found.append(
                Diagnostic(
                    "min-version-too-low",
                    f"min_version is lower than these files need: {reason.what} came in {version}",
                    need.where(),
                    help=f'write min_version="{version}"',
                ).citing(where and where.labelled(f"needs {version}"))
            )
    return found


def bug_diagnostic(choice: Choice, need: Need) -> Diagnostic:
    assert choice.binary
    return Diagnostic(
        "renderer-bug",
        f"kustomize {choice.binary.engine} has a known bug with {need.what}",
        need.where(),
        notes=(f"kustomize {need.versions.named[-1]} and newer are free of it", *choice.table()),
        help=f"{need.fix}, or {install_command(choice)}",
    )


def _helm_need(
    tree: Tree,
    binary: Binary,
    flags: tuple[str, ...],
    call: Call,
    attempt: Attempt,
    toolbox: Toolbox,
) -> list[Need]:
    if not tree.runs_programs or not any(flag.startswith("--enable-helm") for flag in flags):
        return []
    named = re.search(r"--helm-command[=\0]([^\0]+)", "\0".join(flags))
    given = Path(call.folder, named[1]) if named and "/" in named[1] else None
    finder = Toolbox(toolbox.emit, "never for kustomize's sake")
    finder.prober = toolbox.prober
    helm = finder.choose(Request("helm", given=given), attempt.scope, call.env)
    attempt.inputs.add_programs(helm.looked_at)
    version = helm.candidates[0].binary and helm.candidates[0].binary.version
    charts = tree.select("helmCharts")
    if charts and version and version >= Version("4") and not binary.may_be(_KNOWS_HELM_4):
        fix = "name a helm 3 with --helm-command"
        return [Need("bug", f"helm {version}", _KNOWS_HELM_4, charts[0].key_span, fix)]
    return []


def _with_effects(diagnostic: Diagnostic, tree: Tree, choice: Choice) -> Diagnostic:
    if diagnostic.code != "no-platform-binary":
        return diagnostic
    wanted = releases.fitting("kustomize", [need.versions for need in choice.request.needs])[0]
    other = releases.nearest_with_binary("kustomize", wanted)
    found = differences(tree, wanted, other)
    for difference in found:
        diagnostic = diagnostic.citing(difference.spans[0].labelled(f"{other} differs here"))
    nothing = f"devloop knows of nothing in this tree that {other} would render differently"
    return diagnostic.noting(*[difference.cause for difference in found] or [nothing])
