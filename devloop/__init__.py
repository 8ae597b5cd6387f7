"""devloop's public API: the builtins of a Devfile, typed. They are imported on first use."""

from devloop.version import __version__ as __version__

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from devloop.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            api = __import__("devloop.api", fromlist=["__all__"])
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'devloop' has no attribute {name!r}")
