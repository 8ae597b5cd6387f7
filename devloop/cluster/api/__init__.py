"""A client for the Kubernetes API, and lists that watches keep current."""
