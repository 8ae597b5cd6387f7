"""A set of paths in, content changes out."""
