"""devloop doctor"""

import os
import platform
from collections.abc import Iterator

from devloop.cli.invocation import Invocation
from devloop.cli.once import load_once
from devloop.cli.running import run_until_stopped
from devloop.diagnostics import Diagnostic, Problem
from devloop.engine.one_off import server_version
from devloop.process import Scope
from devloop.toolchain import managed, releases
from devloop.toolchain.binary import Prober, Unusable
from devloop.toolchain.toolbox import find_on_path
from devloop.version import __version__
from devloop.view.diagnostic_text import place
from devloop.view.lines import Line

_WOULD_FETCH = "would fetch {}"


def run(invocation: Invocation) -> int:
    view = invocation.result
    about = f"devloop {__version__} on Python {platform.python_version()}"
    view.print(
        [[(f"{about}, {releases.this_platform()}", "")], [], [("Tools", "bold")], *_tools(), []]
    )
    try:
        session = invocation.session
    except Problem as problem:
        view.print([[("Calls", "bold")], [(f"  {problem.diagnostic.message}", "")]])
        return 0
    session.renderer.toolbox.no_download = session.renderer.toolbox.no_download or _WOULD_FETCH
    load, outcome = load_once(invocation)
    lines: list[Line] = [[("Calls", "bold")]]
    for source in load.sources:
        if choice := source.attempt.choice:
            lines.append([(f"  {place(source.call.site.span())}  ", "dim"), (source.title, "")])
            lines += [[(f"    {row}", "")] for row in choice.table()]
    view.print([*lines, *([[("  none needs a tool", "")]] if len(lines) == 1 else []), []])
    view.print(
        [
            [("Cluster", "bold")],
            [(f"  {_cluster(invocation, load.context.allowed_contexts)}", "")],
            [],
        ]
    )
    troubles = [found for found in outcome.diagnostics if not _only_needs_download(found)]
    invocation.report(troubles)
    return int(any(found.severity == "error" for found in troubles))


def _cluster(invocation: Invocation, allowed: set[str]) -> str:
    session = invocation.session
    context = session.kube
    if refusal := context.refusal(allowed):
        return ": ".join([f"{refusal.message}, so nothing would be applied", *refusal.notes])
    try:
        version = run_until_stopped(server_version(session, invocation.store.report))
        state = f"Kubernetes {version}"
    except Problem as problem:
        state = ": ".join([problem.diagnostic.message, *problem.diagnostic.notes[:1]])
    return f"context {context.name}, default namespace {context.namespace}: {state}"


def _only_needs_download(diagnostic: Diagnostic) -> bool:
    return any(_WOULD_FETCH.format("") in note for note in diagnostic.notes)


def _tools() -> Iterator[Line]:
    prober = Prober()
    for tool in managed.TOOLS:
        on_path = find_on_path(tool, os.environ, [])
        if on_path is None:
            yield [(f"  {tool}: not on PATH", "dim")]
        for path in filter(None, [on_path, *managed.installed(tool).values()]):
            try:
                binary = prober.probe(tool, path, Scope(), os.environ)
                text = binary.name
                if tool == "kubectl":
                    text += f", with kustomize {binary.engine or 'of unknown version'}"
            except Unusable as error:
                text = f"{tool} {error}"
            yield [(f"  {text}  ", ""), (f"{path}{'' if path == on_path else ' (managed)'}", "dim")]
