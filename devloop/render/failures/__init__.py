"""From a renderer's stderr to one diagnostic, at the line that caused it."""
