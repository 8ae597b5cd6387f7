"""Spawning, cancelling and ending process groups."""

from devloop.process.scope import Cancelled, Finished, Scope, in_thread

__all__ = ["Cancelled", "Finished", "Scope", "in_thread"]
