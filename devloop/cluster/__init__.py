"""The client, and apply, prune, status, logs and port-forwards on top of it."""
