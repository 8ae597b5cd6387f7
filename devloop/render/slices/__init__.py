"""Rendering only the part of a tree that an edit touches. docs/caching.md states the rule."""
