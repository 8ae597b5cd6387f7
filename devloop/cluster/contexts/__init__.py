"""Kubeconfigs: which cluster a run may write to, and what its children get."""
