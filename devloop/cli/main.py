"""The entry point."""

import gc
import sys

from devloop.cli.arguments import parse


def main() -> None:
    # Modules and objects are large trees with few cycles, and collecting among them only adds pauses.
    gc.set_threshold(100_000, 20, 100)
    arguments = parse(sys.argv[1:])
    try:
        from devloop.cli.boundary import run

        sys.exit(run(arguments))
    except KeyboardInterrupt:
        sys.exit(130)
