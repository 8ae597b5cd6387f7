"""Arguments, one module for each command, and the one error boundary."""
