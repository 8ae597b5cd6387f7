"""devloop tools"""

import os
from pathlib import Path

from devloop.cli.invocation import Invocation, UsageError
from devloop.diagnostics import Diagnostic, Problem, listing
from devloop.process import Scope
from devloop.toolchain import managed, releases
from devloop.toolchain.announce import on_this_platform
from devloop.toolchain.binary import Prober, Unusable
from devloop.toolchain.download import DownloadFailed, install
from devloop.toolchain.versions import Range


def run(invocation: Invocation) -> int:
    arguments = invocation.arguments
    if arguments.action == "list":
        lines = [
            [(f"{tool} {version}".ljust(20), "bold"), (str(path), "")]
            for tool in managed.TOOLS
            for version, path in managed.installed(tool).items()
        ]
        invocation.result.print(lines or [[("devloop has installed no tools", "")]])
        return 0
    for tool, versions in list(map(_parse, arguments.tools)):
        act = _install if arguments.action == "install" else _remove
        invocation.result.print([[(act(invocation, tool, versions), "")]])
    return 0


def _parse(text: str) -> tuple[str, Range | None]:
    tool, has_version, version = text.partition("@")
    try:
        if tool in managed.TOOLS:
            return tool, Range.matching(version) if has_version else None
    except ValueError:
        pass
    fix = f"name one of {listing(managed.TOOLS)}, as in kustomize or kustomize@5.4.3"
    raise UsageError(Diagnostic("usage", f"`{text}` is not a tool that devloop manages", help=fix))


def _install(invocation: Invocation, tool: str, wanted: Range | None) -> str:
    ranges = [wanted] if wanted else []
    versions = releases.fitting(tool, ranges)
    if not versions:
        fix = f"the newest known release is {releases.fitting(tool, [])[0]}"
        raise Problem(Diagnostic("download-failed", f"there is no {tool} {wanted}", help=fix))
    if (path := managed.installed(tool).get(versions[0])) and _works(tool, path):
        return f"{tool} {versions[0]} is already installed at {path}"
    try:
        if invocation.offline:
            raise DownloadFailed("downloads are turned off by --offline")
        path, source = install(tool, versions, Scope(), os.environ, invocation.store.publish)
    except DownloadFailed as error:
        fix = f"check the network, or set DEVLOOP_{tool.upper()}_MIRROR to a mirror of the releases"
        failed = Diagnostic(
            "download-failed", f"cannot install {tool}", notes=(str(error),), help=fix
        )
        raise Problem(on_this_platform(failed, tool, ranges)) from None
    return f"installed {tool} {path.parent.name} at {path}, from {source}"


def _works(tool: str, path: Path) -> bool:
    try:
        return bool(Prober().probe(tool, path, Scope(), os.environ))
    except Unusable:
        return False


def _remove(invocation: Invocation, tool: str, wanted: Range | None) -> str:
    found = {v: path for v, path in managed.installed(tool).items() if not wanted or v in wanted}
    if not found:
        message = f"devloop has not installed {tool} {wanted or ''}".strip()
        raise Problem(Diagnostic("tool-missing", message, help="see `devloop tools list`"))
    for path in found.values():
        managed.remove(path)
    return f"removed {tool} {listing(map(str, found), 10)}"
