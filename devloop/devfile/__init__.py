"""The loader, the Starlark dialect and the builtins. A load yields a frozen Config."""
