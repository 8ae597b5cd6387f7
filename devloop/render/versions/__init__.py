"""How the kustomize version matters to one tree."""
