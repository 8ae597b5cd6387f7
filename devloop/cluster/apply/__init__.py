"""Applying objects, the inventory of what was applied, and deletion."""
