"""The pods of a resource: their state, logs and port-forwards."""
