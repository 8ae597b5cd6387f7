"""The loader, the Starlark dialect and the builtins. A load yields a frozen Config."""

from typing import Any

_OF_THE_BUILTIN = ("define_", "parse", "main_", "tilt_", "set_enabled_", "clear_enabled_")


def __getattr__(name: str) -> Any:
    """`from devloop import config` may give this package, so it answers for the builtin too."""
    if not name.startswith(_OF_THE_BUILTIN):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from devloop.config.builtins.arguments import config

    return getattr(config, name)
