"""Two dialects on one interpreter: real Python, and Starlark's meaning where it would differ."""

from devloop.config.dialect.compiler import compile_module
from devloop.config.dialect.runtime import names

__all__ = ["compile_module", "names"]
