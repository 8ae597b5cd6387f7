"""One driver for each kind of resource. Nothing else tests for the kind."""
