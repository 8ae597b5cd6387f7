"""Kustomize and helm: input scan, staging, cache and explanation of failures."""
