"""YAML in and out as kubectl reads it, object identity, diff and masking."""
