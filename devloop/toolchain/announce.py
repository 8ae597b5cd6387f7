"""A choice of binary, as diagnostics."""

from dataclasses import replace

from devloop.diagnostics import Diagnostic, Span, listing
from devloop.toolchain import releases
from devloop.toolchain.choice import Choice, Need
from devloop.toolchain.toolbox import Toolbox
from devloop.toolchain.versions import Range


def install_command(choice: Choice) -> str:
    tool = choice.request.tool
    versions = releases.fitting(tool, [need.versions for need in choice.request.needs])
    exact = f"@{versions[0]}" if versions and versions[0] != releases.fitting(tool, [])[0] else ""
    return f"run `devloop tools install {tool}{exact}`"


def announcements(choice: Choice, toolbox: Toolbox, call: Span | None) -> list[Diagnostic]:
    """What there is to say about a choice that found a binary."""
    chosen, binary, first = choice.chosen, choice.binary, choice.candidates[0]
    assert chosen and binary
    tool, found = choice.request.tool, []
    at = call and call.labelled(str(binary))
    absent = first.verdict == "not found"
    why = f"no {tool} on PATH" if absent else f"the {tool} on PATH will not do"
    table = () if absent else choice.table()
    if chosen.source == "kubectl":
        fix = f"{install_command(choice)}, or pass fallback=False to refuse kubectl"
        message = f"{why}, so `kubectl kustomize` renders this"
        found.append(Diagnostic("kubectl-fallback", message, at, notes=table, help=fix))
    elif binary.path in toolbox.downloaded:
        found.append(
            Diagnostic(
                "tool-downloaded",
                f"{why}, so devloop downloaded {binary.name}",
                at,
                notes=(f"it came from {toolbox.downloaded[binary.path]}",),
                help="`devloop tools list` shows where it is; --offline turns downloads off",
            )
        )
    elif chosen is not first and not absent:
        fix = f"nothing is needed; put {binary.name} first on PATH to use it by hand too"
        message = f"{why}, so devloop's own {binary.name} is used"
        found.append(Diagnostic("tool-skipped", message, at, notes=table, help=fix))
    if not binary.engine and tool != "kubectl":
        era = f"; its answer shows that it is {binary.era}" if binary.era.spec != ">=0" else ""
        message = f"{binary.path} does not tell its version{era}"
        fix = f"if it renders wrongly, pass min_version, or {install_command(choice)}"
        found.append(Diagnostic("version-unknown", message, at, help=fix))
    return found


def mismatch(choice: Choice, call: Span | None) -> Diagnostic:
    """Why no binary will do."""
    tool, notes = choice.request.tool, choice.table()
    need = _decisive(choice)
    fix = install_command(choice)
    if choice.request.given:
        fix = "point kustomize_bin at another binary, or remove it to let devloop choose"
    elif choice.candidates[-1].verdict.startswith("failed"):
        fix = f"put a {tool} on PATH, or set DEVLOOP_{tool.upper()}_MIRROR and {fix}"
    if need is None:
        return Diagnostic("tool-missing", f"no {tool} is available", call, notes=notes, help=fix)

    where = need.where() or call
    if rival := _rival(choice, need):
        other = rival.where()
        return Diagnostic(
            "version-conflict",
            f"{need.what} needs {tool} {need.versions}, but {rival.what} needs {rival.versions}",
            where,
            notes=notes,
            help=need.fix or rival.fix or "change one of the two, so that some version meets both",
        ).citing(other and other.labelled(f"needs {rival.versions}"))
    if need.kind == "declared":
        message = f"this needs {tool} {need.versions}, and none is available"
        found = Diagnostic("version-mismatch", message, where, notes=notes, help=fix)
        ranges = [need.versions for need in choice.request.needs]
        return found if choice.request.given else on_this_platform(found, tool, ranges)

    binary = choice.binary
    have = "none is available"
    if binary and binary.tool == "kubectl":
        lacks = "lacks the flag" if need.kind == "flag" else f"embeds {binary.engine}"
        have = f"{binary.name} {lacks}"
    elif binary:
        have = f"this is {binary.name}"
    return Diagnostic(
        "flag-unsupported" if need.kind == "flag" else "field-unsupported",
        f"{need.what} needs {tool} {need.versions}; {have}".replace(" 0 or newer", " itself"),
        where,
        notes=notes,
        help=f"{need.fix}, or {fix}" if need.fix else fix,
    )


def _decisive(choice: Choice) -> Need | None:
    """The need to show: of those unmet, the one that asks for the newest version."""
    needs = choice.chosen.unmet if choice.chosen else choice.request.needs
    if not choice.chosen:
        if choice.request.given and not choice.candidates[0].binary:
            return None
        failed = [need for candidate in choice.candidates for need in candidate.unmet]
        needs = tuple(need for need in failed or needs if need.kind == "declared")
    needs = tuple(need for need in needs if need.kind != "bug")
    return max(needs, key=lambda need: min(need.versions.named), default=None)


def _rival(choice: Choice, need: Need) -> Need | None:
    tool = choice.request.tool
    if not releases.fitting(tool, [need.versions]):
        return None
    others = (other for other in choice.request.needs if other.kind != "bug")
    return next(
        (o for o in others if not releases.fitting(tool, [need.versions, o.versions])), None
    )


def on_this_platform(diagnostic: Diagnostic, tool: str, ranges: list[Range]) -> Diagnostic:
    """The same failure, with the real reason if no download could have helped."""
    versions = releases.fitting(tool, ranges)
    if not versions:
        newest = releases.fitting(tool, [])[0]
        return replace(diagnostic, help=f"check the number: the newest known release is {newest}")
    if any(releases.has_binary(tool, version) for version in versions):
        return diagnostic
    nearest = releases.nearest_with_binary(tool, versions[0])
    names = listing(map(str, reversed(versions)))
    return replace(
        diagnostic,
        code="no-platform-binary",
        message=f"{tool} {names} cannot be downloaded for {releases.this_platform()}: "
        "no binary was released",
        help=f"allow {nearest}, the nearest version that has one",
    )
