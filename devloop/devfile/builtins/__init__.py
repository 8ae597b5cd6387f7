"""Tilt's builtins, by family. `devloop/__init__.py` lists them all."""
