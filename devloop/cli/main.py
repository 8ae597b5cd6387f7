"""The entry point."""

import sys

from devloop.cli.arguments import parse


def main() -> None:
    arguments = parse(sys.argv[1:])
    try:
        from devloop.cli.boundary import run

        sys.exit(run(arguments))
    except KeyboardInterrupt:
        sys.exit(130)
