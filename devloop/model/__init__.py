"""Frozen values that the layers share."""
