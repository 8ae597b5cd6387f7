"""Events and diagnostics as rich, plain text or JSON."""
