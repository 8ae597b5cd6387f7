"""devloop completion"""

import argparse
from typing import Any

import shtab

from devloop.cli.arguments import build_parser
from devloop.cli.invocation import Invocation
from devloop.diagnostics.catalogue import catalogue
from devloop.toolchain.managed import TOOLS

_PATHS = {"FILE": shtab.FILE, "DIR": shtab.DIRECTORY}


def run(invocation: Invocation) -> int:
    parser = build_parser()
    _describe_values(parser, {"CODE": sorted(catalogue()), "TOOL": list(TOOLS)})
    print(shtab.complete(parser, invocation.arguments.shell), file=invocation.stdout, flush=True)
    return 0


def _describe_values(parser: argparse.ArgumentParser, words: dict[str, list[str]]) -> None:
    action: Any
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                _describe_values(command, words)
        elif action.metavar in _PATHS:
            action.complete = _PATHS[action.metavar]
        elif action.metavar in words:
            action.choices = words[action.metavar]
