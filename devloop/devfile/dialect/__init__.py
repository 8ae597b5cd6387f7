"""Two dialects on one interpreter: real Python, and Starlark's meaning where it would differ."""

from devloop.devfile.dialect.compiler import compile_module
from devloop.devfile.dialect.runtime import names

__all__ = ["compile_module", "names"]
